//! Connections, credentials, and the envelope of a response.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::TryStreamExt;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Bytes, Frame, Incoming};
use hyper::{Method, Response, Uri};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::io::AsyncRead;
use tokio_util::io::{ReaderStream, StreamReader};

use crate::{Error, Result};

type Body = UnsyncBoxBody<Bytes, io::Error>;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
pub(crate) const CHUNK_BYTES: usize = 1 << 18;

/// A connection pool and credentials for one server. Clones share the pool. Dropping a request's future cancels it.
#[derive(Clone)]
pub struct Client {
    pool: hyper_util::client::legacy::Client<HttpsConnector<HttpConnector>, Body>,
    url: String,
    headers: BTreeMap<&'static str, String>,
}

/// A request that has not been sent.
pub(crate) struct Request {
    client: Client,
    method: Method,
    path: String,
    query_parameters: Vec<(String, String)>,
    body: Body,
}

#[derive(Deserialize)]
struct ErrorEnvelope {
    #[serde(default)]
    error: bool,
    code: Option<String>,
    #[serde(default)]
    message: String,
}

impl Client {
    /// Creates a client for a `url` such as `http://127.0.0.1:14240`. HTTPS trusts the public CAs. No proxy is used.
    pub fn new(url: &str) -> Result<Self> {
        Self::with_roots(url, webpki_roots::TLS_SERVER_ROOTS.iter().cloned().collect())
    }

    /// As [`Client::new`], but HTTPS trusts only the certificates in `pem`.
    pub fn trusting(url: &str, pem: &[u8]) -> Result<Self> {
        let mut roots = RootCertStore::empty();
        for certificate in CertificateDer::pem_slice_iter(pem) {
            roots.add(certificate.map_err(Error::from_setup_cause)?).map_err(Error::from_setup_cause)?;
        }
        Self::with_roots(url, roots)
    }

    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds many times faster than aws-lc")]
    fn with_roots(url: &str, roots: RootCertStore) -> Result<Self> {
        if !matches!(url.parse::<Uri>().map_err(Error::from_setup_cause)?.scheme_str(), Some("http" | "https")) {
            return Err(Error::from_setup_cause("the URL must start with http:// or https://"));
        }
        let tls = rustls::ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()))
            .with_safe_default_protocol_versions()
            .map_err(Error::from_setup_cause)?
            .with_root_certificates(roots)
            .with_no_client_auth();
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        let connector = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http().enable_http1();
        let pool =
            hyper_util::client::legacy::Client::builder(TokioExecutor::new()).build(connector.wrap_connector(tcp));
        Ok(Self { pool, url: url.trim_end_matches('/').to_owned(), headers: BTreeMap::new() })
    }

    pub(crate) fn with_header(&self, name: &'static str, value: String) -> Self {
        let mut client = self.clone();
        client.headers.insert(name, value);
        client
    }

    /// The same client, authenticated as `user`.
    pub fn with_password(&self, user: &str, password: &str) -> Self {
        self.with_header("authorization", format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))
    }

    /// The same client, authenticated with a token.
    pub fn with_token(&self, token: &str) -> Self {
        self.with_header("authorization", format!("Bearer {token}"))
    }

    /// The same client, authenticated with a secret.
    pub fn with_secret(&self, secret: &str) -> Self {
        self.with_header("authorization", format!("GSQL-Secret {secret}"))
    }

    /// The same client, whose requests the server cancels after `timeout`.
    pub fn with_timeout(&self, timeout: Duration) -> Self {
        self.with_header("gsql-timeout", timeout.as_millis().max(1).to_string())
    }

    /// The same client, whose requests [`Client::running`] shows with this tag.
    pub fn with_tag(&self, tag: &str) -> Self {
        self.with_header("oncilla-tag", tag.to_owned())
    }

    /// Each of `segments` is percent-encoded and appended to `route`.
    pub(crate) fn create_request(&self, method: Method, route: &str, segments: &[&str]) -> Request {
        let encoded_segments =
            segments.iter().map(|segment| format!("/{}", utf8_percent_encode(segment, NON_ALPHANUMERIC)));
        let path = [route.to_owned()].into_iter().chain(encoded_segments).collect();
        Request { client: self.clone(), method, path, query_parameters: Vec::new(), body: Body::default() }
    }
}

impl Request {
    pub(crate) fn with_parameter(self, key: &str, value: &str) -> Self {
        self.with_parameters(key, [value])
    }

    /// The key is repeated for each value.
    pub(crate) fn with_parameters(mut self, key: &str, values: impl IntoIterator<Item = impl ToString>) -> Self {
        self.query_parameters.extend(values.into_iter().map(|value| (key.to_owned(), value.to_string())));
        self
    }

    pub(crate) fn with_body(self, text: String) -> Self {
        Self { body: Full::from(text).map_err(io::Error::other).boxed_unsync(), ..self }
    }

    pub(crate) fn with_body_stream(self, input: impl AsyncRead + Send + 'static) -> Self {
        let chunks = ReaderStream::with_capacity(input, CHUNK_BYTES).map_ok(Frame::data);
        Self { body: StreamBody::new(chunks).boxed_unsync(), ..self }
    }

    /// Fails unless the status is 200.
    async fn send(self) -> Result<Response<Incoming>> {
        let Self { client, method, path, query_parameters, body } = self;
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(query_parameters).finish();
        let separator = if query.is_empty() { "" } else { "?" };
        let request = hyper::Request::builder().method(method).uri(format!("{}{path}{separator}{query}", client.url));
        let request = client.headers.iter().fold(request, |request, (&name, value)| request.header(name, value));
        let response = client
            .pool
            .request(request.body(body).map_err(Error::from_setup_cause)?)
            .await
            .map_err(Error::from_connection_cause)?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let error_envelope = serde_json::from_slice(&read_body(response).await?);
        let (code, message) =
            error_envelope.map_or((None, status.to_string()), |ErrorEnvelope { code, message, .. }| (code, message));
        Err(Error::from_response(status.as_u16(), code, message))
    }

    pub(crate) async fn download(self) -> Result<impl AsyncRead + Send + Unpin + use<>> {
        Ok(StreamReader::new(self.send().await?.into_body().into_data_stream().map_err(io::Error::other)))
    }

    /// The response body as `T`, whether or not it reports an error.
    pub(crate) async fn fetch_unchecked<T: DeserializeOwned>(self) -> Result<T> {
        let body = read_body(self.send().await?).await?;
        serde_json::from_slice(&body).or_else(|cause| check_envelope(&body).and(Err(Error::from_decode_cause(cause))))
    }

    /// The response body as `T`.
    pub(crate) async fn fetch_json<T: DeserializeOwned>(self) -> Result<T> {
        let body = read_body(self.send().await?).await?;
        check_envelope(&body)?;
        serde_json::from_slice(&body).map_err(Error::from_decode_cause)
    }

    /// The `results` of the response as `T`.
    pub(crate) async fn fetch_results<T: DeserializeOwned>(self) -> Result<T> {
        #[derive(Deserialize)]
        struct Envelope<T> {
            results: T,
        }
        self.fetch_json().await.map(|Envelope { results }| results)
    }
}

async fn read_body(response: Response<Incoming>) -> Result<Bytes> {
    Ok(response.into_body().collect().await.map_err(Error::from_connection_cause)?.to_bytes())
}

fn check_envelope(body: &[u8]) -> Result<()> {
    let ErrorEnvelope { error, code, message } = serde_json::from_slice(body).map_err(Error::from_decode_cause)?;
    if error { Err(Error::from_response(200, code, message)) } else { Ok(()) }
}
