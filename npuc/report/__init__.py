"""Files for people: the report, the description of the commands, and the HTML page."""
