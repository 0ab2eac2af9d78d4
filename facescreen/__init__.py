"""FaceScreen: screens 3D face scans for shapes that are unusual for their age and sex."""
