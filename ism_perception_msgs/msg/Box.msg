# A rectangle in pixels of the input image. It bounds image[y0:y1, x0:x1].

int32 x0  # First column, pixels.
int32 y0  # First row, pixels.
int32 x1  # One past the last column, pixels.
int32 y1  # One past the last row, pixels.
