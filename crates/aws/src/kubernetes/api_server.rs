//! Sends requests to a Kubernetes API server, and reads a list a page at a time.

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
use remediator_engine::kubernetes::Endpoint;
use serde_json::Value;
use tokio::time::{sleep, timeout};

use super::token;
use crate::{Aws, http};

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
    token: String,
}

impl<'a> ApiServer<'a> {
    /// The connection trusts only the cluster's own certificate authority.
    pub(super) async fn new(aws: &'a Aws, cluster: &str, endpoint: &'a Endpoint) -> Result<Self, ListError> {
        let token = token::for_cluster(aws, cluster).await;
        let token = token.map_err(|error| ListError::Temporary(format!("no token could be signed ({error})")))?;
        if !endpoint.url.starts_with("https://") {
            return Err(ListError::Other("its endpoint does not use HTTPS".to_owned()));
        }
        let connector = || http::connector_trusting(base64::decode(&endpoint.certificate_authority)?, &aws.config);
        let connector = connector()
            .map_err(|error| ListError::Other(format!("its certificate authority cannot be used ({error})")))?;
        Ok(Self { aws, connector, url: endpoint.url.trim_end_matches('/'), token })
    }

    /// `add_page` gets each page and whether the list starts with it, and returns the page's `continue` token.
    pub(super) async fn list(
        &self,
        path: &str,
        page_size: usize,
        mut add_page: impl FnMut(&[u8], bool) -> Result<Option<String>, ListError>,
    ) -> Result<(), ListError> {
        let (mut next, mut retries) = (None, 0);
        for request in 0..MAX_PAGES {
            // A `continue` token is unpadded base64url, so it needs no escaping.
            let from = next.as_ref().map(|token| format!("&continue={token}")).unwrap_or_default();
            let (status, body) =
                self.request("GET", &format!("{path}?limit={page_size}{from}"), None, request == 0).await?;
            match status {
                200 => match add_page(&body, next.is_none())? {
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
                _ => return Err(refused(status)),
            }
        }
        Err(ListError::Other(format!("its list has more than {MAX_PAGES} pages")))
    }

    /// Returns the status and the body of any reply. A body is JSON, and that of a `PATCH` is a merge patch.
    pub(super) async fn request(
        &self,
        method: &str,
        path: &str,
        body: Option<&Value>,
        is_first: bool,
    ) -> Result<(u16, Vec<u8>), ListError> {
        let limit = PAGE_TIMEOUT.min(self.aws.time_left());
        match timeout(limit, self.send(method, path, body)).await {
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

    async fn send(&self, method: &str, path: &str, body: Option<&Value>) -> Result<(u16, Vec<u8>), BoxError> {
        let mut request = HttpRequest::get(format!("{}{path}", self.url))?.try_into_http1x()?;
        *request.method_mut() = method.parse()?;
        let mut request = HttpRequest::try_from(request)?;
        if let Some(body) = body {
            let format = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
            request.headers_mut().try_insert("content-type", format)?;
            *request.body_mut() = body.to_string().into();
        }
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

pub(super) fn refused(status: u16) -> ListError {
    ListError::Other(format!("its API server answered HTTP {status}"))
}

pub(super) fn unreadable(error: &dyn Error) -> ListError {
    ListError::Temporary(format!("its reply cannot be read ({error})"))
}

fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error).to_string()
}
