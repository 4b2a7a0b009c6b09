"""The quality report: one HTML file that works offline."""
