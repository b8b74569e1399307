"""The Gibbs samplers of the review models. They take arrays, in standard units."""
