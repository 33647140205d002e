"""Questions that corresponded outlines answer: classify, query, search and cluster."""
