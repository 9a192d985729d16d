"""From a study file to results: planning, Ray Tune and the command line."""
