package follow

import (
	"context"
	"encoding/json"
	"testing"
	"testing/synctest"
	"time"
)

func TestWhoeverWaitsForRoomIsWokenOnceThereIsSome(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		all := &shared{state: state{Jobs: map[string]*jobState{"job": {}}}}
		all.stored, _ = json.Marshal(all.state)
		q := &queue{spool: newSpool(t, t.TempDir()), job: "job", shared: all, changed: make(chan struct{})}
		end, err := q.append((&edit{key: []byte("k")}).append(nil))
		must(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		// Only a wake that follows the release finds room, so the waiter looks just before that.
		q.spool.mu.Lock()
		go func() { _ = q.commit(end) }()
		must(t, q.await(ctx, func() bool { return q.committed == end }))
		unlocked := false
		must(t, q.await(ctx, func() bool {
			if !unlocked {
				unlocked = true
				defer q.spool.mu.Unlock()
				return q.start == end
			}
			start, _ := q.bounds()
			return start == end
		}))
	})
}
