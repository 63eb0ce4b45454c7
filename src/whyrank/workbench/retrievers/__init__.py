"""What an experiment can measure: a built-in method, a user's function or a saved run."""
