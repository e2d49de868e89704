"""The rebound check (SFDS): impossible values, jumps and silence."""
