//! A bucket's client, set up from the environment, and the retrying of its requests.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::{ClientConfigKey, RetryConfig};
use tokio::runtime::Handle;

use super::failure::{Failure, failure};
use super::runtime::{Pending, Process};
use crate::sync::lock;

const ATTEMPTS: u32 = 10;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);
/// No new attempt starts this long after the first.
const PATIENCE: Duration = Duration::from_secs(300);
/// For one request, which carries a few megabytes at most.
const TIMEOUT: &str = "120s";

/// The first that is set counts.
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
pub(super) struct Settings(BTreeMap<String, String>);

impl Settings {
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

    fn attempts(&self) -> Result<u32, String> {
        let given = self.0.get("AWS_MAX_ATTEMPTS").map(|text| text.parse().ok().filter(|count| *count > 0));
        given.unwrap_or(Some(ATTEMPTS)).ok_or_else(|| "AWS_MAX_ATTEMPTS must be a number from 1".into())
    }

    /// Refuses what the library would panic on, or repeat in a message.
    fn builder(&self) -> Result<AmazonS3Builder, String> {
        let mut builder = AmazonS3Builder::new()
            .with_config(AmazonS3ConfigKey::Client(ClientConfigKey::Timeout), TIMEOUT)
            // The library gives up on some dropped connections, so all retrying is done here.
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

/// By bucket.
pub(super) type Clients = BTreeMap<String, Arc<Client>>;

pub(super) struct Client {
    store: AmazonS3,
    settings: Settings,
    attempts: u32,
    pub runtime: Handle,
}

impl Client {
    /// This process's client for the environment as it is now. Keep none where a fork could inherit it.
    pub fn of(bucket: &str) -> io::Result<Arc<Self>> {
        let (process, settings) = (Process::current(), Settings::from_environment());
        let mut clients = lock(&process.clients);
        if let Some(client) = clients.get(bucket).filter(|client| client.settings == settings) {
            return Ok(client.clone());
        }
        let refused = |message| failure(ErrorKind::InvalidInput, message);
        let (builder, attempts) =
            (settings.builder().map_err(refused)?, settings.attempts().map_err(refused)?);
        install_tls();
        let store = builder.with_bucket_name(bucket).build();
        let store = store.map_err(|error| Failure::of(&error, &settings).after(1))?;
        let client = Arc::new(Self { store, settings, attempts, runtime: process.runtime()? });
        clients.insert(bucket.to_owned(), client.clone());
        Ok(client)
    }

    /// Makes a request until it succeeds, fails for good or has used its attempts.
    pub async fn retry<T, F>(&self, request: impl Fn(AmazonS3) -> F) -> io::Result<T>
    where
        F: Future<Output = object_store::Result<T>>,
    {
        let (start, mut attempt, mut pause) = (Instant::now(), 1, FIRST_PAUSE);
        loop {
            let failure = match request(self.store.clone()).await {
                Ok(answer) => return Ok(answer),
                Err(error) => Failure::of(&error, &self.settings),
            };
            if !failure.may_pass || attempt == self.attempts || start.elapsed() > PATIENCE {
                return Err(failure.after(attempt));
            }
            // Spread out, so that workers that were turned away together do not return together.
            let percent = 50 + (RandomState::new().hash_one(attempt) % 50) as u32;
            tokio::time::sleep(pause * percent / 100).await;
            (attempt, pause) = (attempt + 1, LONGEST_PAUSE.min(pause * 2));
        }
    }

    /// As `retry`, in the background.
    pub fn start<T, F>(self: &Arc<Self>, request: impl Fn(AmazonS3) -> F + Send + 'static) -> Pending<T>
    where
        T: Send + 'static,
        F: Future<Output = object_store::Result<T>> + Send,
    {
        let client = self.clone();
        Pending::spawn(&self.runtime, async move { client.retry(request).await })
    }
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds far faster than aws-lc")]
fn install_tls() {
    // It fails if the program has chosen a provider already, and that one serves as well.
    let _ = rustls::crypto::ring::default_provider().install_default();
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    /// Static credentials and a loopback endpoint, and then `more`.
    pub fn settings(more: &[(&str, &str)]) -> Settings {
        let base = [
            ("AWS_ACCESS_KEY_ID", "hush-id"),
            ("AWS_SECRET_ACCESS_KEY", "hush-key"),
            ("AWS_ENDPOINT_URL", "http://127.0.0.1:1"),
        ];
        Settings(base.iter().chain(more).map(|(name, value)| (name.to_string(), value.to_string())).collect())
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
