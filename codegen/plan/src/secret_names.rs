//! Tells a secret by its name, for the checker's warnings and for what the runtime blanks.

/// Whether a key, header or query parameter of this name holds a secret.
pub fn is_secret_name(name: &str) -> bool {
    let name = name
        .chars()
        .filter(char::is_ascii_alphanumeric)
        .collect::<String>()
        .to_lowercase();
    let endings = [
        "password",
        "passwd",
        "secret",
        "token",
        "apikey",
        "accesskey",
        "secretkey",
        "privatekey",
        "subscriptionkey",
        "authorization",
        "cookie",
        "bearer",
    ];
    let harmless = [
        "pagetoken",
        "nexttoken",
        "continuationtoken",
        "stoptoken",
        "eostoken",
    ];
    let ends_with = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    ends_with(&endings) && !ends_with(&harmless)
}
