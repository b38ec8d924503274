"""Running a job over the shards of a large input, on threads or Dask, resumably."""
