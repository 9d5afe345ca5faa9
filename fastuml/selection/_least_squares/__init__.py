"""The least-squares risk of subsets of columns, by updating instead of refitting."""
