"""Catchment data: readers, the Parquet store and hydrological metrics."""
