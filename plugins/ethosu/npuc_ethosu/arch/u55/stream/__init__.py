"""The command stream: its format, and how scheduled jobs become one."""
