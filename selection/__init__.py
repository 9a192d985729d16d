"""Which gauges to learn from: rankings, subsets and folds, as pure functions on tables."""
