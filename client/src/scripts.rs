//! Running GSQL scripts.

use hyper::Method;
use serde::Deserialize;

use crate::{Answer, Client, Error, Result};

/// GSQL commands and their initial session state. The server keeps no state between scripts.
#[derive(Clone, Debug, Default)]
pub struct Script {
    /// The commands.
    pub text: String,
    /// The graph in use.
    pub graph: Option<String>,
    /// Names and values, as `SET` takes them.
    pub settings: Vec<(String, String)>,
}

impl Script {
    /// A script that starts in global scope.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

/// The result of one command.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Said {
    /// The confirmation of a command that succeeded.
    Text(String),
    /// The result of a command that ran a query.
    Answer(Answer),
    /// The error message of a failed command, which changed nothing.
    Failure(String),
}

/// The results of a script. The commands before a failure have taken effect.
#[derive(Clone, Debug, Deserialize)]
pub struct Transcript {
    /// In the order of the commands.
    pub results: Vec<Said>,
    /// The graph in use at the end.
    pub graph: Option<String>,
}

impl Transcript {
    /// The same transcript, or its first failure.
    pub fn into_result(self) -> Result<Self> {
        match self.results.iter().find(|result| matches!(result, Said::Failure(_))) {
            Some(Said::Failure(message)) => Err(Error::Refused { code: None, message: message.clone() }),
            _ => Ok(self),
        }
    }
}

impl Client {
    /// Runs a script. A failed command is reported in the transcript, not as an error.
    pub async fn script(&self, script: &Script) -> Result<Transcript> {
        let settings = script.settings.iter().map(|(name, value)| format!("{name}={value}"));
        let request = self.create_request(Method::POST, "/api/script", &[]).with_parameters("graph", &script.graph);
        let mut transcript: Transcript =
            request.with_parameters("set", settings).with_body(script.text.clone()).fetch_unchecked().await?;
        for result in &mut transcript.results {
            if let Said::Answer(answer) = result
                && answer.is_failure
            {
                *result = Said::Failure(std::mem::take(&mut answer.message));
            }
        }
        Ok(transcript)
    }
}
