"""Finds the word that was probably meant, among those that the documents hold."""
