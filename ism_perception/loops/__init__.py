"""LOOPS (Heitz, Elidan, Packer and Koller, 2009): outlines whose landmarks correspond between instances."""
