"""`./run release`: checks that install packages, and so stay out of `./run test`."""
