//! What the parts of one hub invocation share.

use remediator_aws::Aws;
use remediator_core::organization::hub::{Hub, records_scope};
use remediator_core::organization::member::Membership;
use remediator_core::organization::settings::HubSettings;
use remediator_core::scope::Scope;
use remediator_core::settings::Settings;
use remediator_engine::{Context, Store};

use super::directory::Directory;

pub(crate) struct HubInvocation<'a> {
    /// The hub's own context. Its store holds the records about the whole organization.
    pub(super) ctx: Context<'a, Aws>,
    pub(super) settings: &'a HubSettings,
    pub(super) directory: &'a Directory,
    /// Also the name of each role session, by which the function recognizes the events that it caused.
    pub(super) function_name: &'a str,
    pub(super) request_id: &'a str,
}

impl<'a> HubInvocation<'a> {
    pub(crate) fn new(
        mut ctx: Context<'a, Aws>,
        settings: &'a HubSettings,
        directory: &'a Directory,
        lambda: &'a lambda_runtime::Context,
    ) -> Self {
        ctx.store = Store::new(ctx.aws, ctx.settings.table.as_deref(), ctx.job, &records_scope());
        Self {
            ctx,
            settings,
            directory,
            function_name: &lambda.env_config.function_name,
            request_id: &lambda.request_id,
        }
    }

    pub(super) fn member_context<'m>(
        &self,
        aws: &'m Aws,
        scope: Scope,
        settings: Settings,
        membership: Membership,
    ) -> Context<'m, Aws> {
        let mut ctx = Context::new(aws, self.ctx.job, scope, settings, self.ctx.caller.clone());
        ctx.hub = Some(Hub {
            scope: self.ctx.scope.clone(),
            max_deletes_per_day: self.settings.max_deletes_per_day,
            member_role: Some(self.settings.member_role.clone()),
            membership,
        });
        ctx
    }
}
