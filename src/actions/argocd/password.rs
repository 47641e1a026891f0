//! Sets Argo CD's admin password. We write two keys of `argocd-secret`, and Argo CD owns the others.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use bcrypt::{HashParts, Version};

use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use super::keys::ArgoCd;
use crate::{
    actions::handoff::CREDENTIALS,
    cluster::{ObjectRef, Resource, WriteOptions},
    engine::{Change, Context, Halt, Verb, WaitMode, targets::NOT_YET},
    error::Failure,
    object::{Fields, adoption::argo_cd_sets, encoded, readiness::Readiness},
    redact,
};

const HASH: &str = "admin.password";
/// Argo CD refuses sessions that began before the time in this key.
const CHANGED_AT: &str = "admin.passwordMtime";

/// `argocd-server` adds this key when it starts, after it has dealt with the password.
const SERVER_KEY: &str = "server.secretkey";
/// A server takes far less than this from reading the Secret to saving a password of its own.
const TO_SAVE_PASSWORD: Duration = Duration::from_secs(15);

/// The bcrypt cost that Argo CD uses.
const COST: u32 = 10;
/// We do not verify a hash with a higher cost, because that could take days.
const HIGHEST_COST: u32 = 15;

const SET_BY_GIT: &str = "Git sets the admin password, so `adminPassword` is not used";

pub fn secret(namespace: &str) -> ObjectRef {
    Resource::SECRET.named(namespace, "argocd-secret")
}

fn initial_secret(namespace: &str) -> ObjectRef {
    Resource::SECRET.named(namespace, "argocd-initial-admin-secret")
}

/// Sets the password, unless the stored hash already matches it, because a new hash would log everyone out.
/// We write the two keys even if Argo CD has adopted the Secret, unless Git sets the password.
///
/// Returns the time until which a starting server may overwrite the password, if one may. Pass it to
/// [`confirm`].
pub async fn set(
    context: &Context,
    namespace: &str,
    spec: &ArgoCd,
    is_known: bool,
) -> Result<Option<Instant>, Halt> {
    let Some(password) = &spec.admin_password else { return Ok(None) };
    let at = secret(namespace);
    let unchanged = Change::new(at.id(), Verb::Unchanged);
    let sets = Change::new(at.id(), Verb::Change).note("sets the admin password");
    let live = context.cluster.get(&at).await?;
    let is_at_risk =
        live.as_ref().is_some_and(|live| !has_server_key(live) && !argo_cd_sets(live, "data", HASH));
    match live {
        None => {
            let gone = async { Err(Failure::timed_out(format!("{at} has gone"))) };
            context.perform(sets.unchecked(NOT_YET), gone).await?;
        }
        Some(live) if argo_cd_sets(&live, "data", HASH) => {
            context.progress.warn(SET_BY_GIT);
            context.record(Change::new(at.id(), Verb::Adopted).note(SET_BY_GIT));
        }
        // The password could not be read. This happens only in a plan.
        Some(live) if !is_known => {
            let was_set = stored_hash(&live).is_some()
                && context.cluster.get(&initial_secret(namespace)).await?.is_none();
            context
                .record(if was_set { unchanged } else { sets }.unchecked("the admin password was not read"));
        }
        Some(live) if verifies(password, &live).await? => context.record(unchanged),
        Some(_) => context.perform(sets, write(context, &at, password)).await?,
    }
    remove_initial(context, namespace, spec).await?;
    Ok(is_at_risk.then(|| Instant::now() + TO_SAVE_PASSWORD))
}

/// Sets the password again if `argocd-server` has overwritten it. A server that finds no password generates
/// one, and saves it without looking again, so it wins if ours arrives in between.
pub async fn confirm(
    context: &Context,
    namespace: &str,
    spec: &ArgoCd,
    at_risk_until: Instant,
) -> Result<(), Halt> {
    if context.is_plan() || context.wait_mode != WaitMode::UntilReady {
        return Ok(());
    }
    let servers = Resource::POD.within(namespace).labels("app.kubernetes.io/name=argocd-server");
    let servers = servers.fields("spec.nodeName!=").metadata_only();
    if Instant::now() < at_risk_until
        && !context.cluster.once().list(&servers).await.is_ok_and(|pods| pods.is_empty())
    {
        let has_started = |found: &[&Value]| match found.iter().any(|live| has_server_key(live)) {
            true => Readiness::Ready,
            false => Readiness::Waiting("argocd-server has not started".into()),
        };
        // A server that has not started by then will find our password, so running out of time is no failure.
        let query = secret(namespace).query();
        let until = at_risk_until.min(context.cluster.deadline());
        let _ = timeout_at(until, context.cluster.watch_until(&query, has_started)).await;
    }
    set(context, namespace, spec, true).await.map(drop)
}

fn has_server_key(secret: &Value) -> bool {
    secret["data"][SERVER_KEY].is_string()
}

async fn write(context: &Context, at: &ObjectRef, password: &str) -> Result<(), Failure> {
    let keys = keys(at, &hash(password).await?);
    let write_options = WriteOptions { metadata_only: true, ..CREDENTIALS };
    context.cluster.apply(at, &keys, write_options).await.map_err(|error| error.about(at))?;
    context.progress.note("set the admin password");
    Ok(())
}

/// Deletes the Secret with the password that `argocd-server` generated, which no longer works.
async fn remove_initial(context: &Context, namespace: &str, spec: &ArgoCd) -> Result<(), Failure> {
    let at = initial_secret(namespace);
    if spec.admin_password.is_some()
        && let Some(initial) = context.cluster.get(&at).await?
    {
        let delete =
            async { context.cluster.delete(&at, initial.uid()).await.map_err(|error| error.about(&at)) };
        context.perform(Change::new(at.id(), Verb::Delete), delete).await?;
        context.progress.count(|counts| counts.deleted += 1);
    }
    Ok(())
}

fn keys(at: &ObjectRef, hash: &str) -> Value {
    let now = jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
    json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": at.name, "namespace": at.namespace},
        "data": {HASH: BASE64_STANDARD.encode(hash), CHANGED_AT: BASE64_STANDARD.encode(now)},
    })
}

fn stored_hash(secret: &Value) -> Option<String> {
    let hash = encoded::text(secret["data"][HASH].as_str()?)?;
    hash.parse::<HashParts>().is_ok_and(|parts| parts.get_cost() <= HIGHEST_COST).then_some(hash)
}

async fn verifies(password: &str, secret: &Value) -> Result<bool, Failure> {
    let Some(hash) = stored_hash(secret) else { return Ok(false) };
    let password = password.to_owned();
    off_thread(move || bcrypt::verify(password, &hash).unwrap_or(false)).await
}

async fn hash(password: &str) -> Result<String, Failure> {
    let password = password.to_owned();
    let parts = off_thread(move || bcrypt::hash_with_result(password, COST)).await?;
    let parts =
        parts.map_err(|error| Failure::internal(format!("cannot hash the admin password: {error}")))?;
    let hash = parts.format_for_version(Version::TwoA);
    redact::register(hash.as_bytes());
    Ok(hash)
}

/// Runs `work` on another thread. bcrypt is slow by design, and our main thread must keep renewing the Lease.
async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Failure> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|error| Failure::internal(format!("bcrypt failed: {error}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_hash_verifies_only_its_own_password_to_the_last_byte() {
        let password = "é".repeat(35) + "ab";
        let hash = hash(&password).await.unwrap();
        assert!(hash.starts_with("$2a$10$"));
        let stored = keys(&secret("argocd"), &hash);
        assert!(verifies(&password, &stored).await.unwrap());
        assert!(!verifies(&password.replace('b', "c"), &stored).await.unwrap());
    }

    #[tokio::test]
    async fn a_damaged_or_endless_hash_does_not_verify() {
        let endless = format!("$2a$31${}", ".".repeat(53));
        for hash in
            ["", "plain", "$2a$10$é", &format!("$2a$10${}é{}", ".".repeat(21), ".".repeat(30)), &endless]
        {
            assert!(!verifies("plain", &keys(&secret("argocd"), hash)).await.unwrap(), "{hash}");
        }
    }
}
