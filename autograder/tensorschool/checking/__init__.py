"""From an answer to a verdict. Only observing needs torch; nothing here needs Jupyter."""
