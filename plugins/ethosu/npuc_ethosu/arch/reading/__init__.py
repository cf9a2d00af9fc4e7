"""Finds the unconfirmed settings in finished commands: the part that generations share."""
