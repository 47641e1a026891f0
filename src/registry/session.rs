//! Makes requests to one repository: it logs in when the registry asks, and retries what may clear.

use std::cell::{Cell, RefCell};

use reqwest::{Method, StatusCode, header::WWW_AUTHENTICATE};
use serde_json::Value;
use tokio::{sync::OnceCell, time::Instant};
use url::{Url, form_urlencoded};

use super::{
    Reference, Settings,
    challenge::Challenge,
    docker_config, ecr,
    error::Error,
    http::{Answer, Http, Request},
    login::Login,
};
use crate::{
    error::Failure,
    redact,
    retry::{self, ErrorClass, Retryable, duration},
};

const LARGEST_TOKEN: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Pull,
    Push,
}

pub struct Session {
    pub reference: Reference,
    /// `SCHEME://HOST/v2/NAME/`
    base: Url,
    access: Access,
    settings: Settings,
    http: Http,
    /// What Docker's settings hold for this registry. An error there matters only if a login is needed.
    from_docker: OnceCell<Result<Option<(Login, String)>, String>>,
    from_ecr: OnceCell<Login>,
    authorization: RefCell<Option<String>>,
    has_answered: Cell<bool>,
}

impl Session {
    pub fn new(reference: &Reference, access: Access, settings: &Settings) -> Result<Self, Failure> {
        let scheme = if settings.plain_http { "http" } else { "https" };
        let base = Url::parse(&format!("{scheme}://{}/v2/{}/", reference.api_host(), reference.repository));
        Ok(Self {
            reference: reference.clone(),
            base: base.map_err(|error| Failure::usage(error.to_string()))?,
            access,
            settings: settings.clone(),
            http: Http::new(settings, access == Access::Push).map_err(|error| error.failure())?,
            from_docker: OnceCell::new(),
            from_ecr: OnceCell::new(),
            authorization: RefCell::default(),
            has_answered: Cell::new(false),
        })
    }

    pub fn used_docker_login(&self) -> bool {
        matches!(self.from_docker.get(), Some(Ok(Some(_))))
    }

    pub fn request(&self, method: Method, path: &str) -> Request {
        let mut url = self.base.clone();
        url.set_path(&format!("{}{path}", self.base.path()));
        Request::new(method, url)
    }

    /// Repeats `attempt` while its error may clear, and logs each new error once.
    pub async fn retrying<T>(&self, attempt: impl AsyncFn() -> Result<T, Error>) -> Result<T, Failure> {
        let started = Instant::now();
        let checked = async || match (attempt().await, self.settings.contact_timeout) {
            (Err(error), Some(limit))
                if error.is_unanswered && !self.has_answered.get() && started.elapsed() >= limit =>
            {
                Err(Error::permanent(format!("no contact in {}: {error}", duration::show(limit))))
            }
            (result, _) => result,
        };
        let ended = retry::until(started + self.settings.retry_for, checked, retry::log_new_errors()).await;
        ended.map_err(|error| error.failure())
    }

    /// Makes one attempt. A denial is an error, and any other status is left to the caller.
    pub async fn send(&self, request: &Request) -> Result<Answer, Error> {
        let answer = self.send_with_last_login(request).await?;
        if !answer.is_denial() {
            return Ok(answer);
        }
        // A server that the registry redirects to cannot ask for the registry's login.
        if answer.url.origin() != self.base.origin() {
            return Err(answer.error());
        }
        let headers = answer.headers.get_all(WWW_AUTHENTICATE).iter().filter_map(|value| value.to_str().ok());
        let challenge = Challenge::parse(&Vec::from_iter(headers).join(", ")).unwrap_or(Challenge::Basic);
        let from_docker = self.from_docker.get_or_init(|| docker_config::find(&self.reference)).await;
        let (login, region) = (from_docker.iter().flatten().next(), ecr::region_of(&self.reference.registry));
        let mut denial = answer;
        if login.is_some() || region.is_none() {
            match self.send_with(request, &challenge, login.map(|(login, _)| login)).await? {
                Some(answer) if !answer.is_denial() => return Ok(answer),
                answer => denial = answer.unwrap_or(denial),
            }
        }
        // A `docker login` to ECR expires after twelve hours, so the role is tried after it too.
        if let Some(region) = region {
            return self.send_with_role(request, &challenge, region).await;
        }
        Err(denial.error().hint(&match from_docker {
            Ok(Some((_, source))) => format!("check the name, and that the login from {source} has access"),
            Ok(None) => format!(
                "no login for {} was found; check the name, then use `docker login`, or `job --pull-secret` for a Job",
                self.reference.registry
            ),
            Err(why) => why.clone(),
        }))
    }

    async fn send_with_last_login(&self, request: &Request) -> Result<Answer, Error> {
        let (authorization, origin) = (self.authorization.borrow().clone(), self.base.origin());
        let answer = self.http.send(request, authorization.as_deref().map(|value| (value, &origin))).await?;
        self.has_answered.set(true);
        Ok(answer)
    }

    async fn send_with_role(
        &self,
        request: &Request,
        challenge: &Challenge,
        region: &str,
    ) -> Result<Answer, Error> {
        let log_in = || Box::pin(ecr::log_in(region, Instant::now() + self.settings.retry_for));
        let login =
            self.from_ecr.get_or_try_init(log_in).await.map_err(|it| it.about("cannot log in to ECR"))?;
        let advice = match self.access {
            Access::Pull => {
                "the AWS role needs ecr:BatchGetImage and ecr:GetDownloadUrlForLayer on the repository"
            }
            Access::Push => "the AWS role needs the permissions to push to the repository",
        };
        match self.send_with(request, challenge, Some(login)).await? {
            Some(answer) if !answer.is_denial() => Ok(answer),
            // A new role or policy takes a moment to become active.
            Some(denial) => Err(Error { class: ErrorClass::Denied, ..denial.error().hint(advice) }),
            None => Err(Error::permanent("the registry does not take ECR's token")),
        }
    }

    /// Answers the challenge, and sends the request again. Returns `None` if there is nothing to answer with.
    async fn send_with(
        &self,
        request: &Request,
        challenge: &Challenge,
        login: Option<&Login>,
    ) -> Result<Option<Answer>, Error> {
        login.inspect(|login| redact::register(login.secret().as_bytes()));
        let authorization = match (challenge, login) {
            (_, Some(Login::Bearer(token))) => format!("Bearer {token}"),
            (Challenge::Basic, Some(Login::Basic(encoded))) => format!("Basic {encoded}"),
            (Challenge::Basic, _) => return Ok(None),
            (Challenge::Bearer { realm, service, scope }, _) => {
                match self.ask_for_token(realm, service.as_deref(), scope.as_deref(), login).await? {
                    answer if answer.is_denial() => return Ok(Some(answer)),
                    answer => format!("Bearer {}", token_in(&answer.success()?)?),
                }
            }
        };
        self.authorization.replace(Some(authorization));
        self.send_with_last_login(request).await.map(Some)
    }

    async fn ask_for_token(
        &self,
        realm: &str,
        service: Option<&str>,
        scope: Option<&str>,
        login: Option<&Login>,
    ) -> Result<Answer, Error> {
        let url = Url::parse(realm)
            .map_err(|_| Error::permanent("the registry's token service has no valid URL"))?;
        let actions = if self.access == Access::Push { "pull,push" } else { "pull" };
        let needed = format!("repository:{}:{actions}", self.reference.repository);
        let mut scopes = Vec::from_iter(scope.unwrap_or_default().split_whitespace());
        // The challenge of a push's first request asks only for what that request needs.
        if scopes.is_empty() || self.access == Access::Push && !scopes.contains(&needed.as_str()) {
            scopes.push(&needed);
        }
        let (origin, service) = (url.origin(), service.map(|service| ("service", service)));
        let mut request = Request { limit: LARGEST_TOKEN, ..Request::new(Method::GET, url) };
        if let Some(Login::Identity(token)) = login {
            let fields =
                [("grant_type", "refresh_token"), ("refresh_token", token), ("client_id", "cluster-init")];
            let mut form = form_urlencoded::Serializer::new(String::new());
            form.extend_pairs(fields).extend_pairs(service).append_pair("scope", &scopes.join(" "));
            request.body = Some(("application/x-www-form-urlencoded", form.finish().into()));
            request.method = Method::POST;
        } else {
            request
                .url
                .query_pairs_mut()
                .extend_pairs(service)
                .extend_pairs(scopes.iter().map(|it| ("scope", it)));
        }
        let basic =
            login.filter(|it| matches!(it, Login::Basic(_))).map(|it| format!("Basic {}", it.secret()));
        let mut answer = self.http.send(&request, basic.as_deref().map(|value| (value, &origin))).await?;
        // OAuth 2 refuses a refresh token with this status.
        if answer.status == StatusCode::BAD_REQUEST && request.method == Method::POST {
            answer.status = StatusCode::UNAUTHORIZED;
        }
        Ok(answer)
    }
}

fn token_in(answer: &Answer) -> Result<String, Error> {
    let body: Value = serde_json::from_slice(&answer.body).unwrap_or_default();
    let token =
        ["token", "access_token"].iter().find_map(|key| body[key].as_str().filter(|it| !it.is_empty()));
    let token = token.ok_or_else(|| Error::permanent("the registry's token service gave no token"))?;
    redact::register(token.as_bytes());
    Ok(token.into())
}
