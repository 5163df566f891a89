"""Image quality metrics of volumes, stills and clips."""
