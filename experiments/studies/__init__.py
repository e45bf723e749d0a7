"""The studies behind docs/findings/. Each keeps small tables of runs, from which its page is made."""
