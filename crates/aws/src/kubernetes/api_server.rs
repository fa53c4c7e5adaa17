//! The one request that is sent to a Kubernetes API server: list the PersistentVolumes, a page at a time.

use std::error::Error;
use std::time::Duration;

use aws_smithy_http_client::Connector;
use aws_smithy_runtime_api::box_error::BoxError;
use aws_smithy_runtime_api::client::http::HttpConnector;
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::base64;
use aws_smithy_types::byte_stream::ByteStream;
use remediator_core::kubernetes::access::ListError;
use remediator_core::kubernetes::persistent_volume::References;
use remediator_engine::kubernetes::Endpoint;
use tokio::time::{sleep, timeout};

use crate::{Aws, http};

const PAGE_SIZE: usize = 500;
/// A full page is about 1 MiB.
const MAX_PAGE_MIB: usize = 16;
/// This ends a listing that would never end.
const MAX_PAGES: usize = 1_000;
/// A request that times out is not repeated, so a cluster that hangs costs an invocation only this much time.
const PAGE_TIMEOUT: Duration = Duration::from_secs(10);
/// How often one listing goes on after a 410, a 429 or a server error.
const MAX_RETRIES: usize = 3;
/// The `Retry-After` that an API server usually sends.
const RETRY_DELAY: Duration = Duration::from_secs(1);

pub(super) struct ApiServer<'a> {
    aws: &'a Aws,
    connector: Connector,
    url: &'a str,
    token: &'a str,
}

impl<'a> ApiServer<'a> {
    /// The connection trusts only the cluster's own certificate authority.
    pub(super) fn new(aws: &'a Aws, endpoint: &'a Endpoint, token: &'a str) -> Result<Self, ListError> {
        if !endpoint.url.starts_with("https://") {
            return Err(ListError::Other("its endpoint does not use HTTPS".to_owned()));
        }
        let connector = || http::connector_trusting(base64::decode(&endpoint.certificate_authority)?, &aws.config);
        let connector = connector()
            .map_err(|error| ListError::Other(format!("its certificate authority cannot be used ({error})")))?;
        Ok(Self { aws, connector, url: endpoint.url.trim_end_matches('/'), token })
    }

    pub(super) async fn list_persistent_volumes(&self, found: &mut References) -> Result<(), ListError> {
        let (mut next, mut retries) = (None, 0);
        for request in 0..MAX_PAGES {
            let (status, body) = self.page(next.as_deref(), request == 0).await?;
            match status {
                200 => match add_page(found, &body)? {
                    Some(token) => next = Some(token),
                    None => return Ok(()),
                },
                401 => return Err(ListError::Unauthorized),
                403 => return Err(ListError::Forbidden),
                // The `continue` token has expired. The reply offers a new one, but a list that goes on with it
                // misses the objects that were created meanwhile. So the listing starts again.
                410 if retries < MAX_RETRIES => (next, retries) = (None, retries + 1),
                410 => return Err(ListError::Temporary("its list kept expiring between pages (HTTP 410)".to_owned())),
                429 | 500.. if retries < MAX_RETRIES => {
                    retries += 1;
                    sleep(RETRY_DELAY.min(self.aws.time_left())).await;
                }
                408 | 429 | 500.. => {
                    return Err(ListError::Temporary(format!("its API server answered HTTP {status}")));
                }
                _ => return Err(ListError::Other(format!("its API server answered HTTP {status}"))),
            }
        }
        Err(ListError::Other(format!("its list has more than {MAX_PAGES} pages")))
    }

    async fn page(&self, next: Option<&str>, is_first: bool) -> Result<(u16, Vec<u8>), ListError> {
        let limit = PAGE_TIMEOUT.min(self.aws.time_left());
        match timeout(limit, self.send(next)).await {
            Ok(Ok((_, body))) if body.len() > MAX_PAGE_MIB << 20 => {
                Err(ListError::Other(format!("a page of its list is larger than {MAX_PAGE_MIB} MiB")))
            }
            Ok(Ok(reply)) => Ok(reply),
            // Only a request that got no response can mean that there is no route.
            Ok(Err(error)) if is_first && error.is::<ConnectorError>() => {
                Err(ListError::Unreachable(root_cause(&*error)))
            }
            Ok(Err(error)) => Err(ListError::Temporary(format!("its reply was cut off ({})", root_cause(&*error)))),
            // A connection that cannot be made has a shorter time limit.
            Err(_) => Err(ListError::Temporary(format!("no reply came in {} s", limit.as_secs()))),
        }
    }

    async fn send(&self, next: Option<&str>) -> Result<(u16, Vec<u8>), BoxError> {
        // A `continue` token is unpadded base64url, so it needs no escaping.
        let next = next.map(|token| format!("&continue={token}")).unwrap_or_default();
        let mut request = HttpRequest::get(format!("{}/api/v1/persistentvolumes?limit={PAGE_SIZE}{next}", self.url))?;
        request.headers_mut().try_insert("authorization", format!("Bearer {}", self.token))?;
        request.headers_mut().try_insert("accept", "application/json")?;
        request.headers_mut().try_insert("user-agent", concat!("remediator/", env!("CARGO_PKG_VERSION")))?;
        let response = self.connector.call(request).await?;
        let (status, mut body) = (response.status().as_u16(), Vec::new());
        let mut chunks = ByteStream::new(response.into_body());
        while body.len() <= MAX_PAGE_MIB << 20
            && let Some(chunk) = chunks.try_next().await?
        {
            body.extend_from_slice(&chunk);
        }
        Ok((status, body))
    }
}

fn add_page(found: &mut References, body: &[u8]) -> Result<Option<String>, ListError> {
    let unreadable = |error: &dyn Error| ListError::Temporary(format!("its reply cannot be read ({error})"));
    let page = serde_json::from_slice(body).map_err(|error| unreadable(&error))?;
    found.add_page(page).map_err(|error| unreadable(&error))
}

fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error).to_string()
}
