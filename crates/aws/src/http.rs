//! The one HTTP connection pool that all clients share.

use std::sync::OnceLock;

use aws_smithy_http_client::Connector;
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_http_client::tls::{Provider, TlsContext, TrustStore};
use aws_smithy_runtime_api::client::http::{SharedHttpClient, SharedHttpConnector, http_client_fn};
use rustls_pki_types::CertificateDer;
use rustls_pki_types::pem::PemObject;

use crate::ConnectError;

/// The SDK's own client reads the certificates again for every service. This reads them once, on first use.
pub(crate) fn client() -> Result<SharedHttpClient, ConnectError> {
    let tls = TlsContext::builder().with_trust_store(trust_store()?).build();
    let tls = tls.map_err(|error| ConnectError::CaBundle(error.to_string()))?;
    let connector = OnceLock::new();
    Ok(http_client_fn(move |settings, components| {
        let build = || {
            let mut builder = Connector::builder().connector_settings(settings.clone());
            builder.set_sleep_impl(components.sleep_impl());
            let builder =
                builder.proxy_config(ProxyConfig::from_env()).tls_provider(Provider::Rustls(CryptoMode::Ring));
            SharedHttpConnector::new(builder.tls_context(tls.clone()).build())
        };
        connector.get_or_init(build).clone()
    }))
}

/// `AWS_CA_BUNDLE`, as the AWS CLI reads it, or else the system's certificates.
fn trust_store() -> Result<TrustStore, ConnectError> {
    let Some(path) = std::env::var_os("AWS_CA_BUNDLE").filter(|path| !path.is_empty()) else {
        return Ok(TrustStore::default());
    };
    let problem = |why: &dyn std::fmt::Display| ConnectError::CaBundle(format!("{}: {why}", path.display()));
    let pem = std::fs::read(&path).map_err(|error| problem(&error))?;
    match CertificateDer::pem_slice_iter(&pem).collect::<Result<Vec<_>, _>>() {
        Ok(certificates) if certificates.is_empty() => Err(problem(&"it holds no certificate")),
        Ok(_) => Ok(TrustStore::empty().with_pem_certificate(pem)),
        Err(error) => Err(problem(&error)),
    }
}
