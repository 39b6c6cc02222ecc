//! Whether a token that the issuer has signed was meant for calling this server.

use serde_json::{Map, Value};

use super::settings::{OAuth, http_url};
use crate::core::claims;

/// Fails with a reason that can go into a header.
pub(super) fn check(
    claims: &Map<String, Value>,
    settings: &OAuth,
    resource: &str,
) -> Result<(), &'static str> {
    if is_of_another_kind(claims) {
        return Err("the token is no access token");
    }
    // Such a token is for whoever proves to hold a key. We check no proof, so a thief would get in with it.
    if claims::find(claims, "cnf").is_some() {
        return Err(
            "the token is bound to a key or a certificate, and this server takes only bearer tokens",
        );
    }
    let is_ours = |given: &&str| {
        settings
            .audiences
            .iter()
            .any(|ours| is_same_audience(given, ours))
    };
    let audiences = claims::find(claims, &settings.audience_claim);
    if !texts(audiences.ok_or("the token lacks the claim that names its audience")?)
        .iter()
        .any(is_ours)
    {
        return Err("the token is for another audience");
    }
    // Where another claim has the audience, a client can still have had its token bound to one server.
    let named = claims.get("aud").map(texts).unwrap_or_default();
    let is_bound = named.iter().any(|given| http_url(given).is_some());
    if is_bound
        && !named
            .iter()
            .any(|given| is_ours(given) || is_same_audience(given, resource))
    {
        return Err("the token is for another resource");
    }
    Ok(())
}

/// A claim's one text, or those of its list.
pub(super) fn texts(claim: &Value) -> Vec<&str> {
    let all = claim
        .as_array()
        .map_or(std::slice::from_ref(claim), Vec::as_slice);
    all.iter().filter_map(Value::as_str).collect()
}

fn is_same_audience(given: &str, ours: &str) -> bool {
    // Clients differ in whether the URL that they ask a token for ends in a slash.
    given == ours
        || given.strip_suffix('/').unwrap_or(given) == ours.trim_end_matches('/')
            && http_url(ours).is_some()
}

/// Whether it is an ID token or the like. Where the audience is a client's id, that client's ID tokens have it too.
fn is_of_another_kind(claims: &Map<String, Value>) -> bool {
    let text = |name: &str| claims.get(name).and_then(Value::as_str);
    let has_any = |names: &[&str]| names.iter().any(|name| claims.contains_key(*name));
    // Cognito and Keycloak say what each token is.
    if text("token_use") == Some("id")
        || matches!(text("typ"), Some("ID" | "Logout" | "Refresh" | "Offline"))
    {
        return true;
    }
    // No ID token has scopes, whereas Keycloak before version 25 copies the `nonce` into its access tokens.
    if has_any(&["scope", "scp"]) {
        return false;
    }
    // Entra ID names the calling application in every access token, and in no ID token.
    let is_of_entra = claims.contains_key("tid") && claims.contains_key("uti");
    if is_of_entra && !has_any(&["azp", "appid"]) {
        return true;
    }
    has_any(&["nonce", "at_hash", "c_hash"])
}
