"""Neural networks: ONNX graphs, MLPs and their optimiser, the backbone and its quantisation."""
