"""A method as a pipeline of stages: its written form, the table of stages, and running them in turn."""
