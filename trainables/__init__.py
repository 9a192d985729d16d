"""Models, recipes and the pack trainer."""
