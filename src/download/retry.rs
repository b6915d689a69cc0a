//! The one rule for repeating a request: which failures may pass, and how long to wait for that.

use std::error::Error;
use std::fmt::Display;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use reqwest::StatusCode;
use reqwest::header::{HeaderMap, RETRY_AFTER};

use super::request::header;

pub(crate) const DEFAULT_ATTEMPTS: u32 = 10;
/// For a server that has never answered, where the likely cause is a wrong address or no network.
const FIRST_CONTACT_ATTEMPTS: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(if cfg!(test) { 1 } else { 100 });
const LONGEST_PAUSE: Duration = Duration::from_secs(8);
/// No attempt starts later than this after the first. The Hub's rate limits last up to five minutes.
const PATIENCE: Duration = Duration::from_secs(360);

/// What a request was for. It starts the message of a failure.
#[derive(Clone, Copy)]
pub(crate) enum Service {
    ObjectStorage,
    Web,
}

impl Service {
    fn prefix(self) -> &'static str {
        match self {
            Self::ObjectStorage => "object storage: ",
            Self::Web => "download failed: ",
        }
    }

    pub fn error(self, kind: ErrorKind, message: impl Display) -> io::Error {
        io::Error::new(kind, format!("{}{message}", self.prefix()))
    }
}

/// Finds a failed request in the message of a decoder, which keeps only text and would blame the file.
pub(crate) fn network_failure(message: &str) -> Option<&str> {
    let start = [Service::ObjectStorage, Service::Web].iter().find_map(|it| message.find(it.prefix()))?;
    Some(&message[start..])
}

/// The last error of a chain. The outer ones quote URLs and whole responses, which may hold secrets.
pub(crate) fn innermost_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error).to_string()
}

/// Why one attempt failed, in words that hold no secret.
#[derive(Debug)]
pub(crate) struct Failure {
    pub kind: ErrorKind,
    pub cause: String,
    /// What the user can do about it, or nothing.
    pub advice: &'static str,
    /// The attempts that it deserves, if the caller allows as many.
    attempts: u32,
    /// The pause that the server asked for.
    pause: Duration,
}

impl Failure {
    /// A failure that another attempt would meet again.
    pub fn permanent(kind: ErrorKind, cause: impl Into<String>) -> Self {
        Self { kind, cause: cause.into(), advice: "", attempts: 1, pause: Duration::ZERO }
    }

    /// A failure that may pass, such as a dropped connection.
    pub fn transient(cause: impl Into<String>) -> Self {
        Self { attempts: u32::MAX, ..Self::permanent(ErrorKind::Other, cause) }
    }

    /// No answer from a server that may not exist.
    pub fn unreachable(cause: impl Into<String>) -> Self {
        Self { attempts: FIRST_CONTACT_ATTEMPTS, ..Self::permanent(ErrorKind::HostUnreachable, cause) }
    }

    /// An answer other than success. Only 404 has the kind `NotFound`.
    pub fn of_status(status: StatusCode, headers: &HeaderMap) -> Self {
        let cause = format!("the server answered {}", status.as_u16());
        match status.as_u16() {
            408 | 429 | 500 | 502.. => Self { pause: asked_pause(status, headers), ..Self::transient(cause) },
            401 | 403 => Self::permanent(ErrorKind::PermissionDenied, cause),
            404 => Self::permanent(ErrorKind::NotFound, cause),
            405 | 501 => Self::permanent(ErrorKind::Unsupported, cause),
            _ => Self::permanent(ErrorKind::Other, cause),
        }
    }

    pub fn with_advice(self, advice: &'static str) -> Self {
        Self { advice, ..self }
    }

    pub fn is_transient(&self) -> bool {
        self.attempts > 1
    }

    pub fn into_error(self, service: Service, attempts: u32) -> io::Error {
        let mut message = self.cause;
        if self.attempts > 1 && attempts > 1 {
            message += &format!(" (tried {attempts} times)");
        }
        if !self.advice.is_empty() {
            message += &format!("; {}", self.advice);
        }
        service.error(self.kind, message)
    }
}

/// Reads `Retry-After: SECONDS`, or the Hub's `RateLimit: "api";r=0;t=SECONDS`.
fn asked_pause(status: StatusCode, headers: &HeaderMap) -> Duration {
    let limit = header(headers, "ratelimit").filter(|_| status == StatusCode::TOO_MANY_REQUESTS);
    let seconds = header(headers, RETRY_AFTER.as_str())
        .or_else(|| limit?.split(';').find_map(|part| part.trim().strip_prefix("t=")));
    Duration::from_secs(seconds.and_then(|text| text.trim().parse::<u32>().ok()).unwrap_or(0).into())
}

/// The attempts at one request.
pub(crate) struct Retry {
    service: Service,
    allowed: u32,
    made: u32,
    start: Instant,
    pause: Duration,
}

impl Retry {
    pub fn new(service: Service, allowed: u32) -> Self {
        Self { service, allowed, made: 0, start: Instant::now(), pause: FIRST_PAUSE }
    }

    /// Calls `attempt` until it succeeds, fails for good or has been tried often enough.
    pub async fn run<T, F>(mut self, attempt: impl Fn() -> F) -> io::Result<T>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        loop {
            match attempt().await {
                Ok(answer) => return Ok(answer),
                Err(failure) => self.pause_after(failure).await?,
            }
        }
    }

    /// Waits until the next attempt is due, or returns the failure if there is to be none.
    pub async fn pause_after(&mut self, failure: Failure) -> io::Result<()> {
        self.made += 1;
        // Pauses vary, so that workers that were turned away together do not return together.
        let percent = 50 + (RandomState::new().hash_one(self.made) % 50) as u32;
        let pause = failure.pause.max(self.pause * percent / 100);
        if self.made >= self.allowed.min(failure.attempts) || self.start.elapsed() + pause > PATIENCE {
            return Err(failure.into_error(self.service, self.made));
        }
        tokio::time::sleep(pause).await;
        self.pause = LONGEST_PAUSE.min(self.pause * 2);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failure(status: u16, headers: &[(&'static str, &str)]) -> Failure {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        Failure::of_status(StatusCode::from_u16(status).unwrap(), &headers.collect())
    }

    #[test]
    fn the_status_decides_what_is_retried_and_what_is_absent() {
        let matching = |test: fn(Failure) -> bool| -> Vec<u16> {
            (300..=504).filter(|status| test(failure(*status, &[]))).collect()
        };
        assert_eq!(matching(|it| it.is_transient()), [408, 429, 500, 502, 503, 504]);
        assert_eq!(matching(|it| it.kind == ErrorKind::NotFound), [404]);
    }

    #[test]
    fn a_server_can_ask_for_a_pause() {
        let limit = ("ratelimit", "\"api\";r=0;t=55");
        assert_eq!(failure(503, &[("retry-after", "7")]).pause.as_secs(), 7);
        assert_eq!(failure(429, &[limit]).pause.as_secs(), 55);
        assert_eq!(failure(503, &[limit]).pause, Duration::ZERO);
        assert_eq!(failure(503, &[("retry-after", "99999999999999999999")]).pause, Duration::ZERO);
    }
}
