"""Rules that rank without sampling."""
