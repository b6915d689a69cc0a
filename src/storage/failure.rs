//! Why a request failed, in words that hold no secret.
//!
//! The library's errors quote URLs and whole responses, in which servers echo keys and tokens. They end here:
//! only the status and error code are passed on, or the innermost cause if no server answered.

use std::error::Error;
use std::io::{self, ErrorKind};
use std::iter::successors;

use object_store::client::HttpError;

use super::client::Settings;

const PREFIX: &str = "object storage: ";

pub(super) fn failure(kind: ErrorKind, message: impl std::fmt::Display) -> io::Error {
    io::Error::new(kind, format!("{PREFIX}{message}"))
}

/// Finds a failure of the storage in the error of a decoder, which would blame the file for it.
pub(crate) fn storage_failure(message: &str) -> Option<&str> {
    message.find(PREFIX).map(|start| &message[start..])
}

pub(super) struct Failure {
    kind: ErrorKind,
    cause: String,
    advice: &'static str,
    /// Whether the same request could succeed later.
    pub may_pass: bool,
}

impl Failure {
    pub fn of(error: &object_store::Error, settings: &Settings) -> Self {
        let chain = || successors(Some::<&(dyn Error + 'static)>(error), |error| (*error).source());
        let innermost = chain().last().map(ToString::to_string).unwrap_or_default();
        let mut failure = Self::from_text(&innermost, chain().any(|error| error.is::<HttpError>()), settings);
        if matches!(error, object_store::Error::AlreadyExists { .. }) && !failure.may_pass {
            failure.kind = ErrorKind::AlreadyExists;
        }
        failure
    }

    /// The library gives a response's status and body only as text.
    fn from_text(text: &str, in_transit: bool, settings: &Settings) -> Self {
        let after = |mark: &str| text.split_once(mark).map(|(_, rest)| rest);
        let status = after("status code: ").and_then(|rest| rest.get(..3)?.parse::<u16>().ok());
        let code = after("<Code>").and_then(|rest| Some(rest.split_once('<')?.0));
        let code =
            code.filter(|code| code.len() < 64 && code.bytes().all(|byte| byte.is_ascii_alphanumeric()));
        let (kind, may_pass, advice) = match (status, code.unwrap_or_default()) {
            (Some(408 | 429 | 500 | 502..), _)
            | (_, "InternalError" | "SlowDown" | "RequestTimeout" | "ConditionalRequestConflict") => {
                (ErrorKind::Other, true, "")
            }
            (_, "NoSuchBucket") => (ErrorKind::NotFound, false, "; there is no such bucket"),
            (Some(404), _) => (ErrorKind::NotFound, false, "; there is no such object"),
            (Some(401 | 403), _) | (_, "ExpiredToken" | "InvalidToken") => (
                ErrorKind::PermissionDenied,
                false,
                "; check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN, and what they permit",
            ),
            (Some(412 | 416), _) => (ErrorKind::Other, false, "; the object changed while it was being read"),
            (Some(300..=399), _) | (_, "AuthorizationHeaderMalformed") => {
                (ErrorKind::Other, false, "; set AWS_REGION to the bucket's region")
            }
            (Some(501), _) => {
                (ErrorKind::Unsupported, false, "; writing needs a server with conditional puts")
            }
            _ if in_transit && settings.secrets().next().is_none() => (
                ErrorKind::Other,
                true,
                "; without a role for this machine, set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or \
                 AWS_SKIP_SIGNATURE=true for a public bucket",
            ),
            _ if in_transit => (ErrorKind::Other, true, "; check the network and AWS_ENDPOINT_URL"),
            _ => (ErrorKind::Other, false, ""),
        };
        let cause = if status.is_some() || text.contains('<') {
            let parts = status.map(|status| status.to_string()).into_iter().chain(code.map(str::to_owned));
            parts.fold("the server answered".to_owned(), |cause, part| format!("{cause} {part}"))
        } else {
            let words = text.split(' ').map(|word| if word.contains("://") { "[URL]" } else { word });
            // Replacing a stand-in as short as `x` would only garble the text.
            let secrets = settings.secrets().filter(|secret| secret.len() > 3);
            secrets.fold(words.collect::<Vec<_>>().join(" "), |text, secret| text.replace(secret, "[secret]"))
        };
        Self { kind, cause, advice, may_pass }
    }

    pub fn after(self, attempts: u32) -> io::Error {
        let tries =
            if self.may_pass && attempts > 1 { format!(" (tried {attempts} times)") } else { String::new() };
        failure(self.kind, format!("{}{tries}{}", self.cause, self.advice))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::storage::client::tests::settings;

    #[test]
    fn only_passing_trouble_is_retried_and_no_secret_is_kept() {
        let echo = "<Error><Code>InvalidAccessKeyId</Code><Token>hush-role</Token></Error>";
        for (text, in_transit, may_pass, expected) in [
            (format!("status code: 403 Forbidden: {echo}"), false, false, "answered 403 InvalidAccessKeyId;"),
            (
                "status code: 503 Service Unavailable: hush".into(),
                false,
                true,
                "answered 503 (tried 2 times)",
            ),
            ("status code: 412 Precondition Failed: ".into(), false, false, "the object changed"),
            ("error response: <Code>SlowDown</Code>hush".into(), false, true, "answered SlowDown"),
            ("no way to http://a:hush@proxy for hush-key".into(), true, true, "no way to [URL] for [secret]"),
        ] {
            let failure = Failure::from_text(&text, in_transit, &settings(&[]));
            assert_eq!(failure.may_pass, may_pass, "{text}");
            let error = failure.after(2);
            assert!(error.to_string().contains(expected), "{error}");
            assert!(!format!("{error:?}").contains("hush"), "{error:?}");
        }
    }
}
