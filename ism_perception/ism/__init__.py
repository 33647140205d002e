"""The Implicit Shape Model: codebook, voting, mode seeking, refinement and MDL verification."""
