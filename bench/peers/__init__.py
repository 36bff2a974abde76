"""One class for each tool that is measured."""
