"""One self-contained HTML page about an outputs directory."""
