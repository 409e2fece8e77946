//! What the compiler says about each mistake. `TRYBUILD=overwrite` renews the snapshots.

#[test]
fn mistakes_get_these_messages() {
    trybuild::TestCases::new().compile_fail("tests/compile-fail/*.rs");
}
