//! Manages the connections to the API server, and sends single requests without retrying them.

use std::{
    cell::{Cell, RefCell},
    error::Error,
    rc::Rc,
    time::Duration,
};

use http::{Response, Uri, header::AUTHORIZATION};
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::client::{
    legacy::connect::{
        HttpConnector,
        proxy::{SocksV5, Tunnel},
    },
    proxy::matcher::Intercept,
};
use kube::{Config, client::ConfigExt};
use tokio::sync::{OnceCell, Semaphore};
use tower::{BoxError, ServiceBuilder, ServiceExt, util::BoxCloneService};

use super::{
    ApiError, Cause,
    config::{ClientConfig, ConnectionKind, host_of, show},
    connections::{Body, Connections, Dialer, HttpRequest},
    credentials::Login,
    limit::Limit,
    tls::{self, Advice, Trust},
    watch_limit::WatchLimit,
};
use crate::{dns::Resolver, error::root_cause};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// The most requests in flight for the bulk work of all steps. It is below the overall [`Limit`], so that a
/// wait or a diagnosis does not queue behind thousands of writes.
const BULK_IN_FLIGHT: usize = 96;

/// Adds the server's address, and any headers for impersonation, to a request.
type Addresser = BoxCloneService<HttpRequest, HttpRequest, BoxError>;

/// What a request is for, which decides what it may have to wait for.
#[derive(Clone)]
pub enum Traffic {
    /// The Lease and the report. They have connections of their own, and no limit applies.
    Records,
    Ordinary,
    /// One of many like it. The semaphore limits the requests of its step.
    Bulk {
        of_step: Rc<Semaphore>,
        /// One request may go even if other steps hold all shared places, as behind a webhook that hangs.
        reserved: Rc<Semaphore>,
    },
}

/// A set of connections and their credentials, which are replaced together. The first request creates them.
#[derive(Clone, Default)]
pub struct Pool(Rc<OnceCell<Rc<Session>>>);

struct Session {
    addresser: Addresser,
    for_records: Connections,
    for_work: Connections,
    login: Login,
}

pub struct Transport {
    pub settings: ClientConfig,
    /// If set, requests go to this address instead of the configured one.
    address_override: RefCell<Option<Uri>>,
    pool: RefCell<Pool>,
    /// How many streams one connection may have. It is 1 until the server has said more.
    pub streams: Rc<Cell<usize>>,
    pub limit: Limit,
    pub bulk: Semaphore,
    /// True once the API server has authorized at least one of our requests.
    pub was_authorized: Cell<bool>,
    pub watches: WatchLimit,
}

impl Transport {
    pub fn new(settings: ClientConfig) -> Self {
        Self {
            settings,
            address_override: RefCell::default(),
            pool: RefCell::default(),
            streams: Rc::new(Cell::new(1)),
            limit: Limit::new(),
            bulk: Semaphore::new(BULK_IN_FLIGHT),
            was_authorized: Cell::new(false),
            watches: WatchLimit::new(),
        }
    }

    /// Creates the transport and loads the credentials now, so that unusable credentials fail early.
    pub async fn open(settings: ClientConfig) -> Result<Self, String> {
        let transport = Self::new(settings);
        transport.session(&transport.pool()).await?;
        Ok(transport)
    }

    pub fn url(&self) -> Uri {
        self.address_override.borrow().clone().unwrap_or_else(|| self.settings.config.cluster_url.clone())
    }

    pub fn pool(&self) -> Pool {
        self.pool.borrow().clone()
    }

    /// Makes later requests use new connections and credentials, unless `stale` was already replaced.
    pub fn renew(&self, stale: &Pool) {
        if Rc::ptr_eq(&self.pool().0, &stale.0) {
            self.pool.take();
        }
    }

    /// Connects to `url` instead. The server's certificate must still match the configured host name.
    pub fn override_address(&self, url: Uri) {
        self.address_override.replace(Some(url));
        self.pool.take();
    }

    pub async fn send(
        &self,
        pool: &Pool,
        traffic: &Traffic,
        mut request: HttpRequest,
    ) -> Result<Response<Body>, ApiError> {
        let no_credentials = |why| ApiError::new(Cause::Unavailable, why);
        let mut session = self.session(pool).await.map_err(no_credentials)?;
        if session.login.is_expired() {
            // The connections are replaced too, because the plugin may give a new client certificate.
            self.renew(pool);
            session = self.session(&self.pool()).await.map_err(no_credentials)?;
        }
        if let Some(header) =
            self.settings.credentials.header(&session.login).await.map_err(no_credentials)?
        {
            request.headers_mut().insert(AUTHORIZATION, header);
        }
        let request =
            session.addresser.clone().oneshot(request).await.map_err(|error| self.broken(&*error))?;
        let connections = match traffic {
            Traffic::Records => &session.for_records,
            Traffic::Ordinary | Traffic::Bulk { .. } => &session.for_work,
        };
        connections.send(request, &|error| self.broken(error)).await
    }

    async fn session(&self, pool: &Pool) -> Result<Rc<Session>, String> {
        let build = async || {
            let ClientConfig { config, trust, credentials, proxy, .. } = &self.settings;
            let login = credentials.log_in().await?;
            let mut config = config.clone();
            if let Some(address_override) = self.address_override.borrow().clone() {
                let configured = std::mem::replace(&mut config.cluster_url, address_override);
                config.tls_server_name.get_or_insert_with(|| host_of(&configured).into());
            }
            let tls = tls::client_config(trust, login.certificate.as_ref())?;
            let connector = connector(&config, tls, proxy.as_ref())?;
            let [for_records, for_work] =
                [(); 2].map(|()| Connections::new(connector.clone(), self.streams.clone()));
            Ok::<_, BoxError>(Rc::new(Session {
                addresser: addresser(&config)?,
                for_records,
                for_work,
                login,
            }))
        };
        let session = pool.0.get_or_try_init(build).await.cloned();
        session.map_err(|error| format!("cannot use the credentials for {}: {error}", self.settings.name))
    }

    /// Classifies a network or TLS error.
    pub fn broken(&self, error: &(dyn Error + 'static)) -> ApiError {
        let root = root_cause(error);
        let permanent = |what: &str, why: &str| {
            ApiError::new(Cause::Untrusted, format!("{what} {}: {why}", self.route()))
        };
        match tls::advice(error) {
            Some(Advice::Untrusted(why)) => permanent("cannot trust", &why),
            Some(Advice::Unsupported(why)) => permanent("cannot agree on TLS with", &why),
            Some(Advice::Retry(hint)) => self.unreachable(&format!("{root} ({hint})")),
            None => self.unreachable(&root.to_string()),
        }
    }

    /// Names the server and any proxy, since an error may come from either.
    fn route(&self) -> String {
        match &self.settings.proxy {
            Some(proxy) => format!("{} through the proxy {}", show(&self.url()), show(proxy.uri())),
            None => show(&self.url()),
        }
    }

    pub fn unreachable(&self, why: &str) -> ApiError {
        let mut message = format!("cannot reach the API server at {}: {why}", self.route());
        if self.settings.origin == ConnectionKind::ServiceIp && self.address_override.borrow().is_none() {
            message += "; that is the Service IP, which works only once kube-proxy or its replacement \
                        runs, so give the server's own address with --api-server";
        }
        ApiError::new(Cause::Unreachable, message)
    }
}

/// Builds a connector that supports HTTP/2. The `kube` crate's own client supports only HTTP/1.1, which needs
/// a separate TLS handshake for each concurrent request.
fn connector(
    config: &Config,
    tls: rustls::ClientConfig,
    proxy: Option<&Intercept>,
) -> Result<HttpsConnector<Dialer>, BoxError> {
    let mut tls = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
    if let Some(name) = config.tls_server_name.clone() {
        let name = name.try_into().map_err(|_| "`tls-server-name` is not a host name or an IP address")?;
        tls = tls.with_server_name_resolver(FixedServerNameResolver::new(name));
    }
    Ok(tls.enable_all_versions().wrap_connector(dialer(proxy)?))
}

fn addresser(config: &Config) -> Result<Addresser, BoxError> {
    let layers = ServiceBuilder::new().layer(config.base_uri_layer()).layer(config.extra_headers_layer()?);
    Ok(Addresser::new(layers.service_fn(|request| std::future::ready(Ok(request)))))
}

fn dialer(proxy: Option<&Intercept>) -> Result<Dialer, BoxError> {
    let mut tcp = HttpConnector::new_with_resolver(Resolver);
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    let plain = Dialer::new(tcp.clone().map_response(MaybeHttpsStream::Http).map_err(BoxError::from));
    let Some(proxy) = proxy else { return Ok(plain) };

    let address = proxy.uri().clone();
    let to_proxy = match address.scheme_str() {
        Some("socks5" | "socks5h") => {
            let mut socks = SocksV5::new(address, plain);
            if let Some((user, password)) = proxy.raw_auth() {
                socks = socks.with_auth(user.into(), password.into());
            }
            return Ok(Dialer::new(socks.map_err(|error| BoxError::from(error.to_string()))));
        }
        Some("https") => {
            let tls = HttpsConnectorBuilder::new().with_tls_config(tls::client_config(&Trust::System, None)?);
            Dialer::new(tls.https_or_http().enable_http1().wrap_connector(tcp))
        }
        _ => plain,
    };
    let mut tunnel = Tunnel::new(address, to_proxy);
    if let Some(credentials) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(credentials.clone());
    }
    Ok(Dialer::new(tunnel.map_err(BoxError::from)))
}
