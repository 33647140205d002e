"""Pictures from 3D shapes: a rasteriser, procedural traffic with exact annotations, and meshes fitted to photos."""
