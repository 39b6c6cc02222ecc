//! Settings for property tests. `PROPTEST_CASES` makes those run longer, and `PROPTEST_RNG_SEED` on other inputs.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// A fixed seed, unless the environment gives one, and no files of past failures.
pub fn seeded() -> ProptestConfig {
    let config = ProptestConfig {
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    let rng_seed = if config.rng_seed == RngSeed::Random {
        RngSeed::Fixed(1)
    } else {
        config.rng_seed
    };
    ProptestConfig { rng_seed, ..config }
}
