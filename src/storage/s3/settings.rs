//! The `AWS_*` variables, and the client that they describe.

use std::collections::BTreeMap;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::{ClientConfigKey, RetryConfig};

use super::transport::Connector;
use crate::download::DEFAULT_ATTEMPTS;

/// For one request, which carries a few megabytes at most.
const TIMEOUT: &str = "120s";

/// The first of these that is set names the server.
const ENDPOINTS: [&str; 3] = ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"];
const SECRETS: [&str; 5] = [
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AWS_TOKEN",
    "AWS_SSE_CUSTOMER_KEY_BASE64",
];
const REGIONS: [&str; 2] = ["AWS_REGION", "AWS_DEFAULT_REGION"];

/// The `AWS_*` variables that are not empty.
#[derive(PartialEq, Eq)]
pub(super) struct AwsSettings(BTreeMap<String, String>);

impl AwsSettings {
    pub fn from_environment() -> Self {
        let all = std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"AWS_"));
        let text = all.filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        Self(text.filter(|(_, value)| !value.is_empty()).collect())
    }

    pub fn endpoint(&self) -> Option<&str> {
        ENDPOINTS.iter().find_map(|name| self.0.get(*name)).map(String::as_str)
    }

    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        SECRETS.iter().filter_map(|name| self.0.get(*name)).map(String::as_str)
    }

    /// Whether a switch is on, in any spelling that the library accepts.
    fn is_on(&self, name: &str) -> bool {
        let is_yes = |value: &String| ["1", "true", "on", "yes", "y"].contains(&&*value.to_ascii_lowercase());
        self.0.get(name).is_some_and(is_yes)
    }

    pub fn signs_requests(&self) -> bool {
        !self.is_on("AWS_SKIP_SIGNATURE")
    }

    /// False if the user vouches that no other run writes to the same prefix.
    pub fn uses_conditional_puts(&self) -> bool {
        self.0.get("AWS_CONDITIONAL_PUT").is_none_or(|value| value.trim() != "disabled")
    }

    pub fn attempts(&self) -> Result<u32, String> {
        let given = self.0.get("AWS_MAX_ATTEMPTS").map(|text| text.parse().ok().filter(|count| *count > 0));
        given
            .unwrap_or(Some(DEFAULT_ATTEMPTS))
            .ok_or_else(|| "AWS_MAX_ATTEMPTS must be a number from 1".into())
    }

    /// Refuses what the library would panic on, or repeat in a message.
    pub fn builder(&self) -> Result<AmazonS3Builder, String> {
        let mut builder = AmazonS3Builder::new()
            .with_http_connector(Connector)
            .with_config(AmazonS3ConfigKey::Client(ClientConfigKey::Timeout), TIMEOUT)
            // Not every server has `DeleteObjects`.
            .with_disable_bulk_delete(true)
            // The library gives up on some dropped connections, so `Retry` does all retrying.
            .with_retry(RetryConfig { max_retries: 0, ..RetryConfig::default() });
        for (name, value) in &self.0 {
            let in_name = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
            if SECRETS.contains(&name.as_str()) && value.contains(char::is_control)
                || REGIONS.contains(&name.as_str()) && !value.bytes().all(in_name)
            {
                return Err(format!("{name} holds a line end or another character that it cannot"));
            }
            if let Ok(key) = name.to_ascii_lowercase().parse() {
                builder = builder.with_config(key, value);
            }
        }
        let Some(endpoint) = self.endpoint() else { return Ok(builder) };
        let url = reqwest::Url::parse(endpoint).ok().filter(|url| {
            let plain = url.username().is_empty() && url.password().is_none();
            plain && url.query().or(url.fragment()).is_none() && matches!(url.scheme(), "http" | "https")
        });
        let url =
            url.ok_or("AWS_ENDPOINT_URL must be like https://HOST:PORT, with no user, password or query")?;
        builder = builder.with_config(AmazonS3ConfigKey::S3Endpoint, url.as_str().trim_end_matches('/'));
        // Only an address that the user spelled with http:// goes without TLS.
        Ok(if url.scheme() == "http" { builder.with_allow_http(true) } else { builder })
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    /// Static credentials and a loopback endpoint, and then `more`.
    pub fn settings(more: &[(&str, &str)]) -> AwsSettings {
        let base = [
            ("AWS_ACCESS_KEY_ID", "hush-id"),
            ("AWS_SECRET_ACCESS_KEY", "hush-key"),
            ("AWS_ENDPOINT_URL", "http://127.0.0.1:1"),
        ];
        AwsSettings(
            base.iter().chain(more).map(|(name, value)| (name.to_string(), value.to_string())).collect(),
        )
    }

    #[test]
    fn bad_settings_are_named_and_not_repeated() {
        assert!(settings(&[]).builder().is_ok());
        for (name, value) in [
            ("AWS_ENDPOINT_URL", "http://id:hush@127.0.0.1:1"),
            ("AWS_ENDPOINT_URL", "http://127.0.0.1:1/?token=hush"),
            ("AWS_ENDPOINT_URL", "id:hush@127.0.0.1:1"),
            ("AWS_SESSION_TOKEN", "hush\n"),
            ("AWS_REGION", "hush hush"),
        ] {
            let message = settings(&[(name, value)]).builder().err().unwrap();
            assert!(message.contains(name) && !message.contains("hush"), "{message}");
        }
        assert!(settings(&[("AWS_MAX_ATTEMPTS", "0")]).attempts().is_err());
    }
}
