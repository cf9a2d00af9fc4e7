"""Pictures and pages for people: the HTML report and the plot of a sweep."""
