real half(real x) { return x / 2; }
