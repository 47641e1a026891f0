//! Finds a login as Docker does: in its `config.json`, or from a credential helper that the file names.
//! A Kubernetes pull Secret holds the same file. No error quotes the file or a helper's output.

use std::{
    env,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use serde_json::Value;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::Command,
    time::timeout,
};

use super::{Reference, login::Login, reference::canonical_host};
use crate::object::images::DOCKER_HUB;

const LARGEST: u64 = 4 << 20;
/// A helper may ask the user to unlock a key ring.
const LONGEST_HELPER: Duration = Duration::from_secs(60);
/// Helpers store an identity token under this user name.
const TOKEN_USER: &str = "<token>";

/// Returns the login, and a phrase that says where it is from.
pub async fn find(reference: &Reference) -> Result<Option<(Login, String)>, String> {
    let Some(path) = path() else { return Ok(None) };
    let config = read(&path).map_err(|why| format!("cannot read {}: {why}", path.display()))?;
    let stored = stored(&config, reference).map(|login| (login, path.display().to_string()));
    let Some(helper) = helper(&config, reference) else { return Ok(stored) };
    let program = format!("docker-credential-{helper}");
    let server =
        if reference.registry == DOCKER_HUB { "https://index.docker.io/v1/" } else { &reference.registry };
    match ask(&program, server).await {
        Ok(Some(login)) => Ok(Some((login, program))),
        Err(why) if stored.is_none() => Err(format!("{program}, which {} names, {why}", path.display())),
        _ => Ok(stored),
    }
}

fn path() -> Option<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    (variable("DOCKER_CONFIG").map(|folder| folder.join("config.json")))
        .or_else(|| variable("REGISTRY_AUTH_FILE"))
        .or_else(|| Some(variable("HOME")?.join(".docker/config.json")))
}

fn read(path: &Path) -> Result<Value, String> {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(LARGEST).read_to_end(&mut bytes)) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error.kind().to_string()),
        _ if bytes.trim_ascii().is_empty() => Ok(Value::Null),
        _ => serde_json::from_slice(&bytes).map_err(|_| "it is not JSON of at most 4 MiB".into()),
    }
}

fn helper<'a>(config: &'a Value, reference: &Reference) -> Option<&'a str> {
    let own = best_match(&config["credHelpers"], reference);
    own.unwrap_or(&config["credsStore"]).as_str().filter(|name| !name.is_empty())
}

fn stored(config: &Value, reference: &Reference) -> Option<Login> {
    let entry = best_match(&config["auths"], reference)?;
    let field = |name: &str| entry[name].as_str().filter(|value| !value.is_empty());
    (field("registrytoken").map(|token| Login::Bearer(token.into())))
        .or_else(|| field("identitytoken").map(|token| Login::Identity(token.into())))
        .or_else(|| Login::from_base64(field("auth")?))
        .or_else(|| Some(Login::with_password(field("username")?, field("password")?)))
}

/// A key is a host or a URL. As for the kubelet, it may also have `*` for one label, and a path. The longest
/// path wins, and then a host with no `*`.
fn best_match<'a>(entries: &'a Value, reference: &Reference) -> Option<&'a Value> {
    let rank = |key: &str| {
        let key = key.split_once("://").map_or(key, |(_, rest)| rest).trim_end_matches('/');
        let (host, path) = key.split_once('/').unwrap_or((key, ""));
        let (host, path) = (canonical_host(host), if matches!(path, "v1" | "v2") { "" } else { path });
        let labels: [Vec<_>; 2] = [&host, &reference.registry].map(|it| it.split(['.', ':']).collect());
        let is_same_host = labels[0].len() == labels[1].len()
            && labels[0].iter().zip(&labels[1]).all(|(pattern, label)| *pattern == "*" || pattern == label);
        let is_within =
            path.is_empty() || format!("{}/", reference.repository).starts_with(&format!("{path}/"));
        (is_same_host && is_within).then(|| (path.len(), !host.contains('*')))
    };
    let ranked = entries.as_object()?.iter().filter_map(|(key, entry)| Some((rank(key)?, entry)));
    ranked.max_by_key(|(rank, _)| *rank).map(|(_, entry)| entry)
}

/// The error completes a sentence that starts with the helper's name.
async fn ask(program: &str, server: &str) -> Result<Option<Login>, String> {
    if program.contains('/') {
        return Err("is not a program's name".into());
    }
    let run = async {
        let mut command = Command::new(program);
        let mut child =
            command.arg("get").stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
        if let Some(mut input) = child.stdin.take() {
            // A helper that has one login for every server need not read this.
            let _ = input.write_all(server.as_bytes()).await;
        }
        let mut output = Vec::new();
        if let Some(pipe) = child.stdout.take() {
            pipe.take(LARGEST).read_to_end(&mut output).await?;
        }
        Ok::<_, io::Error>((child.wait().await?, output))
    };
    let ended = timeout(LONGEST_HELPER, run).await.map_err(|_| "did not end within a minute")?;
    let (status, output) = ended.map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => "is not installed".into(),
        kind => format!("cannot be run: {kind}"),
    })?;
    if !status.success() {
        let has_none = String::from_utf8_lossy(&output).contains("credentials not found");
        return if has_none {
            Ok(None)
        } else {
            Err(format!("failed ({status}); run it by hand to see why"))
        };
    }
    let answer: Value = serde_json::from_slice(&output).map_err(|_| "did not print JSON")?;
    Ok(
        match (answer["Username"].as_str().unwrap_or_default(), answer["Secret"].as_str().unwrap_or_default())
        {
            (_, "") => None,
            (TOKEN_USER, token) => Some(Login::Identity(token.into())),
            (user, password) => Some(Login::with_password(user, password)),
        },
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_login_goes_only_to_its_own_registry() {
        let entries = json!({
            "https://index.docker.io/v1/": "hub", "a.example.com": "host", "a.example.com/team": "team",
            "*.example.com": "any", "http://a.example.com:5000/v2/": "port",
        });
        for (reference, expected) in [
            ("docker.io/redis", Some("hub")),
            ("a.example.com/teams", Some("host")),
            ("a.example.com/team/x", Some("team")),
            ("a.example.com:5000/team", Some("port")),
            ("b.example.com/x", Some("any")),
            ("b.example.com:5000/x", None),
            ("a.b.example.com/x", None),
            ("a.example.com.test/x", None),
        ] {
            assert_eq!(
                best_match(&entries, &reference.parse().unwrap()).and_then(Value::as_str),
                expected,
                "{reference}"
            );
        }
    }
}
