//! Serving over TLS.

use std::io;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use axum::serve::Listener;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::{CryptoProvider, ring};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::server::TlsStream;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

/// A certificate chain and its key.
#[derive(Clone, Debug)]
pub struct Tls(Arc<ServerConfig>);

impl Tls {
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds many times faster than aws-lc")]
    fn create_crypto_provider() -> Arc<CryptoProvider> {
        Arc::new(ring::default_provider())
    }

    /// Reads the certificate chain and the private key from PEM files. Fails if either is unreadable or invalid.
    pub fn from_files(certificate_path: &Path, key_path: &Path) -> io::Result<Self> {
        let create_error =
            |path: &Path, cause: &dyn std::error::Error| io::Error::other(format!("{}: {cause}", path.display()));
        let chain = CertificateDer::pem_file_iter(certificate_path).and_then(Iterator::collect);
        let chain = chain.map_err(|cause| create_error(certificate_path, &cause))?;
        let private_key = PrivateKeyDer::from_pem_file(key_path).map_err(|cause| create_error(key_path, &cause))?;
        let config = ServerConfig::builder_with_provider(Self::create_crypto_provider())
            .with_safe_default_protocol_versions()
            .and_then(|config| config.with_no_client_auth().with_single_cert(chain, private_key));
        Ok(Self(Arc::new(config.map_err(|cause| create_error(certificate_path, &cause))?)))
    }

    pub(crate) fn create_listener(self, socket: TcpListener) -> impl Listener<Addr = SocketAddr> {
        TlsListener { socket, acceptor: self.0.into(), handshakes: JoinSet::new() }
    }
}

/// Performs each handshake in a separate task, so that a slow client does not block others.
struct TlsListener {
    socket: TcpListener,
    acceptor: TlsAcceptor,
    handshakes: JoinSet<Option<(TlsStream<TcpStream>, SocketAddr)>>,
}

impl Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            tokio::select! {
                (stream, peer) = Listener::accept(&mut self.socket) => {
                    // A failure only increases the latency of small responses.
                    let _ = stream.set_nodelay(true);
                    let handshake = timeout(HANDSHAKE_TIMEOUT, self.acceptor.accept(stream));
                    self.handshakes.spawn(async move { Some((handshake.await.ok()?.ok()?, peer)) });
                }
                Some(result) = self.handshakes.join_next() => {
                    if let Ok(Some(connection)) = result {
                        return connection;
                    }
                }
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }
}
