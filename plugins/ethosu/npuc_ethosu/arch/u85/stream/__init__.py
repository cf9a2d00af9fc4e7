"""The command stream: how scheduled jobs become one, and how long one takes."""
