"""A folder of traffic counts: its tables, and the report that sums them up."""
