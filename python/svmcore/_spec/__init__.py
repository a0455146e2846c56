"""What can be asked for: the tasks, their options, and the schemes for many classes."""
