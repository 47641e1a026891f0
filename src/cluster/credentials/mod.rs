//! Chooses among a user's credentials as client-go does, and loads them.
//!
//! A client certificate is sent beside any token. As in client-go, a user that has one does not run its
//! `exec` plugin.

mod login;
mod plugin;
mod provider;

use std::{path::PathBuf, rc::Rc};

use base64::{Engine, prelude::BASE64_STANDARD};
use futures::{FutureExt, future::LocalBoxFuture};
use http::HeaderValue;
use secrecy::{ExposeSecret, SecretString};

use super::kubeconfig::{AuthProvider, ClusterEntry, Pem, UserEntry};
pub use login::Login;
use login::{authorization, bearer};
use plugin::Plugin;

pub type TokenSource = Rc<dyn Fn() -> LocalBoxFuture<'static, Result<SecretString, String>>>;

#[derive(Clone)]
pub struct Credentials {
    /// A client certificate and its key.
    certificate: Option<(Pem, Pem)>,
    method: Method,
}

#[derive(Clone)]
enum Method {
    None,
    Header(HeaderValue),
    /// The source is asked before every request.
    Token(TokenSource),
    Plugin(Plugin),
    Provider(AuthProvider),
}

impl Credentials {
    pub fn from_token(source: TokenSource) -> Self {
        Self { certificate: None, method: Method::Token(source) }
    }

    /// The file is read for every request, so that a rotated token is used at once. `fallback` is used while
    /// the file cannot be read.
    pub fn from_token_file(path: PathBuf, fallback: Option<String>) -> Self {
        Self::from_token(Rc::new(move || {
            let token = match std::fs::read_to_string(&path) {
                Ok(token) if !token.trim().is_empty() => Ok(token),
                Ok(_) => {
                    fallback.clone().ok_or_else(|| format!("the token file {} is empty", path.display()))
                }
                Err(error) => {
                    fallback.clone().ok_or_else(|| format!("cannot read {}: {error}", path.display()))
                }
            };
            std::future::ready(token.map(SecretString::from)).boxed_local()
        }))
    }

    pub fn from_kubeconfig(user: &UserEntry, cluster: &ClusterEntry) -> Result<Self, String> {
        let certificate = user.certificate()?;
        let has_password = user.username.is_some() || user.password.is_some();
        if has_password && (user.token.is_some() || user.token_file.is_some()) {
            return Err("its user has both a token and a `username` or `password`; keep one".into());
        }
        let method = if let Some(path) = &user.token_file {
            Self::from_token_file(path.clone(), user.token.clone()).method
        } else if let Some(token) = &user.token {
            Method::Header(bearer(token)?)
        } else if has_password {
            let [name, password] =
                [&user.username, &user.password].map(|it| it.as_deref().unwrap_or_default());
            Method::Header(authorization("Basic", &BASE64_STANDARD.encode(format!("{name}:{password}")))?)
        } else if let Some(provider) = &user.auth_provider {
            Method::Provider(provider.clone())
        } else if let Some(exec) = user.exec.as_ref().filter(|_| certificate.is_none()) {
            Method::Plugin(Plugin::new(exec, cluster)?)
        } else {
            Method::None
        };
        Ok(Self { certificate, method })
    }

    /// Runs the credential plugin, if there is one.
    pub async fn log_in(&self) -> Result<Login, String> {
        let login = match &self.method {
            Method::None | Method::Token(_) => Login::default(),
            Method::Header(header) => Login { header: Some(header.clone()), ..Login::default() },
            Method::Plugin(plugin) => plugin.log_in().await?,
            Method::Provider(provider) => provider::log_in(provider).await?,
        };
        Ok(Login { certificate: login.certificate.or_else(|| self.certificate.clone()), ..login })
    }

    /// Returns the `Authorization` header for the next request.
    pub async fn header(&self, login: &Login) -> Result<Option<HeaderValue>, String> {
        match &self.method {
            Method::Token(source) => bearer(source().await?.expose_secret()).map(Some),
            Method::None | Method::Header(_) | Method::Plugin(_) | Method::Provider(_) => {
                Ok(login.header.clone())
            }
        }
    }
}
