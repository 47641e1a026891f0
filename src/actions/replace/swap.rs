//! Decides whether each original (an object of a default add-on) is deleted, taken over or kept, and makes
//! those writes.

use std::collections::BTreeSet;

use futures::future::try_join_all;

use crate::{
    actions::spec::Resolved,
    addons::{Inventory, LiveObject, Owner, Platform, dns, dns::Handover},
    bundle::Addon,
    cluster::{ApiError, Cause, ObjectRef, WriteOptions},
    engine::{Context, apply, edit, wait},
    error::Failure,
    object::{Fields, Object, ObjectId, adoption::adopter, ownership},
};

pub const SAVED_FIRST: &str = "a default add-on; saved first, for `restore`";

#[derive(Default)]
pub struct Swap {
    pub inventories: Vec<Inventory>,
    pub platform: Platform,
    /// The step's objects, with the DNS Service's IP filled in. `remove` has none.
    pub objects: Vec<Object>,
    /// The address of each entry in `objects`, or `None` if its kind is not served yet.
    pub addresses: Vec<Option<ObjectRef>>,
    pub options: apply::ApplyOptions<'static>,
    /// False for `remove`, which installs nothing.
    pub is_replacing: bool,
    /// Originals that stay, though the step does not define them.
    spared: Vec<ObjectId>,
    pub(super) dns_warning: Option<String>,
}

impl Swap {
    pub async fn removing(context: &Context, addons: &[Addon]) -> Result<Self, Failure> {
        Self::default().with_cluster_state(context, addons).await
    }

    pub async fn replacing(context: &Context, step: &Resolved) -> Result<Self, Failure> {
        let mut swap = Self { objects: step.objects.clone(), is_replacing: true, ..Self::default() };
        swap.options.recreate = step.recreate;
        for object in &step.objects {
            swap.addresses.push(apply::locate(context, object).await?);
        }
        swap.with_cluster_state(context, &step.replaces).await
    }

    async fn with_cluster_state(mut self, context: &Context, addons: &[Addon]) -> Result<Self, Failure> {
        self.take_inventories(context, addons).await?;
        // After a successful run, an add-on that has come back is no longer ours to displace.
        if context.history.scope.is_some() {
            self.inventories.clear();
        } else {
            self.platform = Platform::read(&context.cluster).await?;
        }
        Ok(self)
    }

    async fn take_inventories(&mut self, context: &Context, addons: &[Addon]) -> Result<(), Failure> {
        let in_bundle = |id: &ObjectId| context.bundle_defines(id);
        let mut seen = BTreeSet::new();
        let addons = addons.iter().filter(|addon| seen.insert(*addon));
        let inventories = addons.map(|&addon| Inventory::take(&context.cluster, addon, in_bundle));
        self.inventories = try_join_all(inventories).await?;
        // Keep the originals that the bundle defines and that another step has already applied.
        let originals =
            self.inventories.iter().flat_map(Inventory::originals).filter(|found| found.is_applied_over());
        let applied = originals.map(|found| found.at.id()).filter(in_bundle);
        self.spared = applied.filter(|id| self.successor(id).is_none()).collect();
        if self.is_replacing {
            self.keep_dns_ip();
        }
        Ok(())
    }

    fn keep_dns_ip(&mut self) {
        let saved = self.inventories.iter().flat_map(|inventory| inventory.saved.originals());
        let live = self.inventories.iter().flat_map(Inventory::originals).map(|found| &found.live);
        let Some(old) = live.chain(saved).find(|original| original.built_in_kind() == "Service") else {
            return;
        };
        let (id, ip) = (ObjectId::of(old), old.text_at("/spec/clusterIP").unwrap_or_default());
        self.dns_warning = match dns::pass_ip(old, &mut self.objects) {
            Handover::Passed => None,
            Handover::Overrode(wanted) => {
                Some(format!("the DNS Service keeps {ip}, which the nodes use, in place of {wanted}"))
            }
            Handover::NoSuccessor => {
                self.spared.push(id.clone());
                let is_served = self.objects.iter().any(|workload| dns::selects(old, workload));
                (!is_served)
                    .then(|| format!("{id} stays for its IP, but selects no pod of this step; define it"))
            }
        };
    }

    pub fn cni(&self) -> Option<&Inventory> {
        self.inventories.iter().find(|inventory| inventory.addon() == Addon::Cni)
    }

    /// The step's objects whose kinds are served, each with its address.
    pub fn located(&self) -> impl Iterator<Item = (&Object, &ObjectRef)> {
        self.objects.iter().zip(&self.addresses).filter_map(|(object, at)| Some((object, at.as_ref()?)))
    }

    /// The step's objects whose kinds are not served.
    pub fn unserved(&self) -> impl Iterator<Item = &Object> {
        self.objects.iter().zip(&self.addresses).filter(|(_, at)| at.is_none()).map(|(object, _)| object)
    }

    /// Returns the step's object that has this identity.
    pub fn successor(&self, id: &ObjectId) -> Option<&Object> {
        self.located().find(|(_, at)| at.id() == *id).map(|(object, _)| object)
    }

    /// Returns the originals to delete, workloads first.
    pub fn dropped(&self) -> impl Iterator<Item = &LiveObject> {
        let originals = self.inventories.iter().flat_map(Inventory::originals);
        originals
            .filter(|found| self.successor(&found.at.id()).is_none() && !self.spared.contains(&found.at.id()))
    }

    /// Originals that the step defines too, whether or not an earlier run has taken them over.
    pub fn taken(&self) -> impl Iterator<Item = (&LiveObject, &Object)> {
        let inherited = self.inventories.iter().flat_map(Inventory::inherited);
        inherited.filter_map(|found| {
            Some((found, self.successor(&found.at.id()).filter(|it| it.is_to_be_written())?))
        })
    }

    /// Whether any original is deleted or taken over. On a cluster without the add-on, the step only
    /// installs.
    pub fn displaces_any(&self) -> bool {
        self.dropped().next().is_some() || self.taken().next().is_some()
    }

    /// Adopted originals that the step does not define. The engine reports the others.
    pub fn adopted(&self) -> impl Iterator<Item = (&LiveObject, &'static str)> {
        self.inventories.iter().flat_map(|inventory| &inventory.found).filter_map(|found| match found.owner {
            Owner::Adopted(controller) if self.successor(&found.at.id()).is_none() => {
                Some((found, controller))
            }
            _ => None,
        })
    }

    /// Returns an original that is there although the step has deleted it or taken it over.
    pub fn came_back(&self) -> Option<&LiveObject> {
        self.dropped().find(|found| found.is_workload()).or_else(|| self.overwritten())
    }

    /// Returns an object of the step whose fields the distribution wrote.
    fn overwritten(&self) -> Option<&LiveObject> {
        self.inventories.iter().find_map(|inventory| {
            let mut taken = inventory.originals().filter(|found| self.successor(&found.at.id()).is_some());
            taken.find(|found| inventory.has_installer(found))
        })
    }

    /// Stops using the API server's Service IP if kube-proxy is replaced or removed. A resumed run does this
    /// too, because the Service IP may not work until the new proxy is ready.
    pub async fn leave_service_ip(&self, context: &Context) -> Result<(), Failure> {
        if self.inventories.iter().any(|inventory| inventory.addon() == Addon::KubeProxy) {
            context.unless_plan(context.cluster.leave_service_ip()).await?;
        }
        Ok(())
    }

    /// Reads the originals again and saves them. Call it before each group of writes that displaces them,
    /// because the distribution may have changed them while the step was waiting.
    pub async fn save(&mut self, context: &Context) -> Result<(), Failure> {
        if context.is_plan() {
            return Ok(());
        }
        let addons: Vec<_> = self.inventories.iter().map(Inventory::addon).collect();
        self.take_inventories(context, &addons).await?;
        let mut replacement: Vec<_> = self.addresses.iter().flatten().cloned().collect();
        replacement.sort();
        let replacement = self.is_replacing.then_some(replacement.as_slice());
        for inventory in &mut self.inventories {
            let copies = inventory.unsaved(&self.spared);
            inventory
                .saved
                .add(&context.cluster, &context.step, &Vec::from_iter(&copies), replacement)
                .await?;
        }
        Ok(())
    }

    /// Deletes the originals that conflict with the replacement: workloads and Services.
    pub async fn clear_the_way(&self, context: &Context) -> Result<(), Failure> {
        for found in self.dropped().filter(|found| found.is_in_the_way()) {
            delete(context, found).await?;
        }
        Ok(())
    }

    /// Applies these objects of the step. It first takes over originals of the same name, so that none of
    /// their fields remain.
    pub async fn write(
        &self,
        context: &Context,
        objects: &[Object],
        more_follows: bool,
    ) -> Result<apply::Written, Failure> {
        let mut context = context.clone();
        // If the default has overwritten the replacement, an earlier run's writes no longer count.
        if self.overwritten().is_some_and(|found| objects.iter().any(|object| object.id() == found.at.id())) {
            context.progress.unapplied();
            context.resumed = false;
        }
        let context = &context;
        let taken = self.taken().filter(|(_, taken)| objects.iter().any(|object| object.id() == taken.id()));
        try_join_all(taken.map(|(found, object)| take_over(context, found, object))).await?;
        apply::write_part(context, objects, self.options, more_follows).await
    }

    /// Deletes the remaining originals. This runs after the install, so that a finalizer or a denied request
    /// cannot leave the cluster without the add-on.
    pub async fn delete_leftovers(&mut self, context: &Context) -> Result<(), Failure> {
        if self.dropped().any(|found| !found.is_in_the_way()) {
            self.save(context).await?;
        }
        for found in self.dropped().filter(|found| !found.is_in_the_way()) {
            delete(context, found).await?;
        }
        Ok(())
    }
}

async fn delete(context: &Context, found: &LiveObject) -> Result<(), Failure> {
    edit::delete_each(context, [(&found.at, found.live.uid())], Some(SAVED_FIRST)).await?;
    wait::gone(context, &found.at, found.live.uid()).await
}

/// Takes ownership of every field of the original, so that the apply removes the fields that `object` does
/// not set. If an apply cannot turn the original into `object`, deletes the original instead.
async fn take_over(context: &Context, found: &LiveObject, object: &Object) -> Result<(), Failure> {
    let write_options =
        WriteOptions { manager: apply::manager_of(object), metadata_only: true, ..WriteOptions::OURS };
    let about = |error: ApiError| error.about(&found.at);
    if found.owner == Owner::Original {
        if found.is_untracked() {
            return delete(context, found).await;
        }
        let mut live = found.live.clone();
        while let Some(claim) = ownership::claim_all(&live, write_options.manager) {
            match context.cluster.merge_patch(&found.at, &claim, write_options).await {
                Ok(_) => break,
                Err(error) if matches!(error.cause, Cause::Conflict | Cause::NotFound) => {}
                Err(error) => return Err(about(error)),
            }
            match context.cluster.get(&found.at).await.map_err(about)? {
                Some(now) if adopter(&now).is_none() => live = now,
                _ => return Ok(()),
            }
        }
    }
    let dry_run = WriteOptions { dry_run: true, ..write_options };
    match context.cluster.apply(&found.at, &object.value, dry_run).await {
        // The object is valid on its own, so the error must come from a field of the original.
        Err(error) if matches!(error.cause, Cause::Immutable | Cause::Invalid) => {
            delete(context, found).await
        }
        other => other.map(drop).map_err(about),
    }
}
