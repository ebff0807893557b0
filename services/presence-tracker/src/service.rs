//! The gRPC calls: who may make each.

use daybeat_proto::Timestamp;
use daybeat_proto::v1::presence_tracker_server::PresenceTracker;
use daybeat_proto::v1::{
    ActiveTimes, Activity, ById, Calendar, Calendars, ExportPresenceRequest, ImportPeopleRequest,
    Nothing, OnCall, Outlook, OutlookRequest, Page, People, PeopleImport, PeopleQuery, Person,
    Presence, PresenceExport, ProfileChange, RefreshFeedRequest, Rotation, Rotations, Team,
    UtteranceCursor, UtteranceRun, Utterances, UtterancesRequest,
};
use daybeat_runtime::{Caller, Result};
use futures::future::try_join_all;
use tonic::{Request, Response};

use crate::calendars;
use crate::policy::activity::active_half_hours;
use crate::policy::sight::show_team;
use crate::tracker::{Tracker, presence_of};

#[async_trait::async_trait]
#[deny(clippy::missing_trait_methods, reason = "a call left out would answer UNIMPLEMENTED")]
impl PresenceTracker for Tracker {
    async fn put_person(&self, request: Request<Person>) -> Result<Response<Person>> {
        let (caller, person) = Caller::of(request)?;
        caller.require_admin("add or change people")?;
        self.save_person(&caller, person).await.map(Response::new)
    }

    async fn change_profile(&self, request: Request<ProfileChange>) -> Result<Response<Person>> {
        let (caller, change) = Caller::of(request)?;
        caller.require(caller.is_admin() || caller.is_person(&change.id), "change this person")?;
        if change.add_channel.as_ref().is_some_and(|channel| channel.kind.is_some()) {
            caller.require_admin(
                "set a URL or a secret; it can name one of the team's connections",
            )?;
        }
        self.change_person(&caller, change).await.map(Response::new)
    }

    async fn get_person(&self, request: Request<ById>) -> Result<Response<Person>> {
        let (caller, ById { id }) = Caller::of(request)?;
        caller.require(caller.sees(&id), "see this person")?;
        let behind_alias = if caller.is_admin() { self.find_person(&id).await? } else { None };
        let id = behind_alias.map_or(id, |(id, _)| id);
        let (book, record) = (self.rulebook().await?, self.person(&id).await?);
        self.show(&caller, &book, record).map(Response::new)
    }

    async fn list_people(&self, request: Request<Page>) -> Result<Response<People>> {
        let (caller, page) = Caller::of(request)?;
        self.page_of_people(&caller, page).await.map(Response::new)
    }

    async fn list_people_like(&self, request: Request<PeopleQuery>) -> Result<Response<People>> {
        let (caller, query) = Caller::of(request)?;
        caller.require(caller.reads_everything(), "see everyone")?;
        self.people_like(&caller, query).await.map(Response::new)
    }

    async fn get_active_times(&self, request: Request<ById>) -> Result<Response<ActiveTimes>> {
        let (caller, ById { id }) = Caller::of(request)?;
        caller.require(caller.reads_everything() || caller.is_person(&id), "see this person")?;
        let activity = self.person(&id).await?.activity.unwrap_or_default();
        Ok(Response::new(ActiveTimes { half_hours: active_half_hours(&activity) }))
    }

    async fn delete_person(&self, request: Request<ById>) -> Result<Response<Nothing>> {
        let (caller, ById { id }) = Caller::of(request)?;
        caller.require_admin("remove people")?;
        self.erase(&id).await?;
        Ok(Response::new(Nothing {}))
    }

    async fn import_people(
        &self,
        request: Request<ImportPeopleRequest>,
    ) -> Result<Response<PeopleImport>> {
        let (caller, ImportPeopleRequest { csv, dry_run }) = Caller::of(request)?;
        caller.require_admin("add or change people")?;
        self.import(&csv, dry_run).await.map(Response::new)
    }

    async fn export_presence(
        &self,
        request: Request<ExportPresenceRequest>,
    ) -> Result<Response<PresenceExport>> {
        let (caller, ExportPresenceRequest { id, page_token }) = Caller::of(request)?;
        caller.require(caller.is_admin() || caller.is_person(&id), "export this person")?;
        self.export(&caller, &id, &page_token).await.map(Response::new)
    }

    async fn report_activity(&self, request: Request<Activity>) -> Result<Response<Presence>> {
        let (caller, report) = Caller::of(request)?;
        self.report(&caller, report).await.map(Response::new)
    }

    async fn get_presence(&self, request: Request<ById>) -> Result<Response<Presence>> {
        let (caller, ById { id }) = Caller::of(request)?;
        caller.require(caller.sees(&id), "see this person")?;
        let (book, record) = (self.rulebook().await?, self.person(&id).await?);
        presence_of(&book, &id, &record, self.runtime.now()).map(Response::new)
    }

    async fn put_team(&self, request: Request<Team>) -> Result<Response<Team>> {
        let (caller, team) = Caller::of(request)?;
        caller.require_admin("change the team's settings")?;
        self.save_team(&caller, team).await.map(Response::new)
    }

    async fn get_team(&self, request: Request<Nothing>) -> Result<Response<Team>> {
        // The settings bind everyone, so any token may read them.
        let (caller, _) = Caller::of(request)?;
        let mut team = show_team(&caller, self.rulebook().await?.team.shown.clone());
        if matches!(caller, Caller::Admin | Caller::Viewer) {
            team.warnings = self.feed_warnings().await?;
        }
        Ok(Response::new(team))
    }

    async fn put_calendar(&self, request: Request<Calendar>) -> Result<Response<Calendar>> {
        let (caller, calendar) = Caller::of(request)?;
        caller.require_admin("change calendars")?;
        self.save_calendar(&caller, calendar).await.map(Response::new)
    }

    async fn get_calendar(&self, request: Request<ById>) -> Result<Response<Calendar>> {
        let (caller, ById { id }) = Caller::of(request)?;
        caller.require(caller.reads_everything(), "see calendars")?;
        self.calendars.get(&id).await.map(calendars::shown).map(Response::new)
    }

    async fn list_calendars(&self, request: Request<Page>) -> Result<Response<Calendars>> {
        let (caller, page) = Caller::of(request)?;
        caller.require(caller.reads_everything(), "see calendars")?;
        let (records, next_page_token) = self.page_of(&self.calendars, &page).await?;
        let calendars = records.into_iter().map(calendars::shown).collect();
        Ok(Response::new(Calendars { calendars, next_page_token }))
    }

    async fn delete_calendar(&self, request: Request<ById>) -> Result<Response<Nothing>> {
        let (caller, ById { id }) = Caller::of(request)?;
        caller.require_admin("change calendars")?;
        self.calendars.remove(&id).await?;
        self.bring_into_force(&id).await?;
        Ok(Response::new(Nothing {}))
    }

    async fn refresh_calendar(
        &self,
        request: Request<RefreshFeedRequest>,
    ) -> Result<Response<Calendar>> {
        let (caller, RefreshFeedRequest { id, accept_empty }) = Caller::of(request)?;
        caller.require_admin("refresh feeds")?;
        self.refresh(&self.calendars, &id, &self.calendars.get(&id).await?, accept_empty).await?;
        self.bring_into_force(&id).await?;
        self.get_calendar(caller.request(ById { id })).await
    }

    async fn put_rotation(&self, request: Request<Rotation>) -> Result<Response<Rotation>> {
        let (caller, rotation) = Caller::of(request)?;
        caller.require_admin("change rotations")?;
        self.save_rotation(&caller, rotation).await.map(Response::new)
    }

    async fn get_rotation(&self, request: Request<ById>) -> Result<Response<Rotation>> {
        let (caller, ById { id }) = Caller::of(request)?;
        self.show_rotation(&caller, self.rotations.get(&id).await?).await.map(Response::new)
    }

    async fn list_rotations(&self, request: Request<Page>) -> Result<Response<Rotations>> {
        let (caller, page) = Caller::of(request)?;
        let (records, next_page_token) = self.page_of(&self.rotations, &page).await?;
        let shown = records.into_iter().map(|record| self.show_rotation(&caller, record));
        Ok(Response::new(Rotations { rotations: try_join_all(shown).await?, next_page_token }))
    }

    async fn delete_rotation(&self, request: Request<ById>) -> Result<Response<Nothing>> {
        let (caller, ById { id }) = Caller::of(request)?;
        caller.require_admin("change rotations")?;
        self.rotations.remove(&id).await?;
        Ok(Response::new(Nothing {}))
    }

    async fn refresh_rotation(
        &self,
        request: Request<RefreshFeedRequest>,
    ) -> Result<Response<Rotation>> {
        let (caller, RefreshFeedRequest { id, accept_empty }) = Caller::of(request)?;
        caller.require_admin("refresh feeds")?;
        self.refresh(&self.rotations, &id, &self.rotations.get(&id).await?, accept_empty).await?;
        self.get_rotation(caller.request(ById { id })).await
    }

    async fn get_on_call(&self, request: Request<ById>) -> Result<Response<OnCall>> {
        // Whoever can raise an alarm may know whom it will reach.
        let (_, ById { id }) = Caller::of(request)?;
        self.on_call(&self.rotations.get(&id).await?).await.map(Response::new)
    }

    async fn get_outlook(&self, request: Request<OutlookRequest>) -> Result<Response<Outlook>> {
        let (caller, OutlookRequest { person, also_from, guest }) = Caller::of(request)?;
        caller.require_service()?;
        let instants = also_from.into_iter().map(Timestamp::get).collect();
        match guest {
            Some(guest) => self.guest_outlook(&guest, instants).await,
            None => self.outlook(&person, instants).await,
        }
        .map(Response::new)
    }

    async fn list_utterances(
        &self,
        request: Request<UtterancesRequest>,
    ) -> Result<Response<Utterances>> {
        let (caller, request) = Caller::of(request)?;
        caller.require_service()?;
        Ok(Response::new(Utterances { utterances: self.utterances(&request).await? }))
    }

    async fn list_utterances_from(
        &self,
        request: Request<UtteranceCursor>,
    ) -> Result<Response<UtteranceRun>> {
        let (caller, cursor) = Caller::of(request)?;
        caller.require_service()?;
        self.utterances_from(&cursor).await.map(Response::new)
    }
}
