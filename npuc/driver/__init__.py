"""The compile driver: it runs the stages in order, and holds the result to the budgets."""
