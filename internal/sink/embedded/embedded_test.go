package embedded

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"

	"hbindex/internal/doc"
	"hbindex/internal/fault"
	"hbindex/internal/sink"
	"hbindex/internal/sink/sinktest"
)

func TestConformance(t *testing.T) {
	sinktest.Run(t, func(t *testing.T) sinktest.Target {
		path := filepath.Join(t.TempDir(), "test.idx")
		return sinktest.Target{
			Open: func() (sink.Sink, error) { return Open(path) },
			Dump: func() sinktest.Documents {
				x, err := OpenForSearch(path)
				if err != nil {
					t.Fatal(err)
				}
				defer x.Close(t.Context())
				hits, _, err := x.Search(t.Context(), "*", 1000)
				if err != nil {
					t.Fatal(err)
				}
				var lines strings.Builder
				for _, hit := range hits {
					lines.WriteString(string(hit.JSON) + "\n")
				}
				return sinktest.ParseLines(t, lines.String())
			},
		}
	})
}

func filled(t testing.TB) *Index {
	t.Helper()
	fields := []*doc.Field{
		doc.NewField("title", doc.Text, false, ""), doc.NewField("user", doc.Keyword, false, ""), doc.NewField("n", doc.Long, false, ""),
		doc.NewField("at", doc.Date, false, ""), doc.NewField("ok", doc.Bool, false, ""),
	}
	x, _ := Open(filepath.Join(t.TempDir(), "test.idx"))
	if err := x.Prepare(t.Context(), fields); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = x.Close(t.Context()) })
	batch := x.NewBatch()
	for id, values := range map[string]string{
		"a": "大熊猫吃竹子 Panda-Cub|Mei Li|9007199254740993|2024-01-31T08:00:00Z|true",
		"b": "小猫和熊，猫不理熊 cub 42|bob|9007199254740992|2024-02-01T00:00:00Z|false",
		"c": "Ｒｅｄ panda|bob|-5|1500-01-01T00:00:00Z|false",
	} {
		change := doc.Change{Key: []byte(id)}
		for i, value := range strings.Split(values, "|") {
			change.Values = append(change.Values, doc.Value{Field: fields[i], Data: []byte(value)})
		}
		_ = batch.Add(&change)
	}
	if _, err := batch.Send(t.Context()); err != nil {
		t.Fatal(err)
	}
	return x
}

func TestSearch(t *testing.T) { checkSearches(t, filled(t)) }

// The fixture is what filled made in format 1.
func TestFormat1IsReadAndWrittenTo(t *testing.T) {
	path := filepath.Join(t.TempDir(), "test.idx")
	if err := os.CopyFS(path, os.DirFS("testdata/format1")); err != nil {
		t.Fatal(err)
	}
	x, err := Open(path)
	if err != nil || x.catalog.Format != 1 {
		t.Fatal(x, err)
	}
	defer x.Close(t.Context())
	checkSearches(t, x)
	add(t, x, doc.NewField("n", doc.Long, false, ""), "7")
	if got := find(t, x, "+n:>=-5 +n:<8"); got != "0 c" || x.catalog.Format != format {
		t.Error(got, x.catalog.Format)
	}
}

// add writes a document for each value, whose id is its place among them.
func add(t *testing.T, x *Index, field *doc.Field, values ...string) {
	batch := x.NewBatch()
	for i, value := range values {
		_ = batch.Add(&doc.Change{Key: fmt.Append(nil, i), Values: []doc.Value{{Field: field, Data: []byte(value)}}})
	}
	if err := x.Prepare(t.Context(), []*doc.Field{field}); err != nil {
		t.Fatal(err)
	} else if _, err := batch.Send(t.Context()); err != nil {
		t.Fatal(err)
	}
}

func find(t *testing.T, x *Index, query string) string {
	hits, total, err := x.Search(t.Context(), query, 1000)
	if err != nil || int(total) != len(hits) {
		t.Fatal(query, total, err)
	}
	var ids []string
	for _, hit := range hits {
		ids = append(ids, hit.ID)
	}
	return strings.Join(slices.Sorted(slices.Values(ids)), " ")
}

func TestRangesEqualAFilter(t *testing.T) {
	random, numbers := rand.New(rand.NewPCG(1, 1)), []float64{0}
	for len(numbers) < 150 { // neighbours at each length of prefix, and numbers at their edges
		bits := math.Float64bits(1e9) + random.Uint64N(1<<(1+random.IntN(54)))
		numbers = append(numbers, math.Float64frombits(bits&^(1<<(prefixStep*random.IntN(4))-1))*float64(1-2*random.IntN(2)))
	}
	var values []string
	for _, number := range numbers {
		values = append(values, strconv.FormatFloat(number, 'f', -1, 64))
	}
	x := filled(t)
	add(t, x, doc.NewField("x", doc.Double, false, ""), values...)
	for at, value := range values {
		for operator, signs := range map[string][]int{"": {0}, ">": {1}, ">=": {0, 1}, "<": {-1}, "<=": {-1, 0}} {
			var want []string
			for i, number := range numbers {
				if slices.Contains(signs, cmp.Compare(number, numbers[at])) {
					want = append(want, fmt.Sprint(i))
				}
			}
			if got := find(t, x, "x:"+operator+value); got != strings.Join(slices.Sorted(slices.Values(want)), " ") {
				t.Fatalf("x:%s%s finds %s, want %s", operator, value, got, want)
			}
		}
	}
}

func TestABoostCounts(t *testing.T) {
	x := filled(t)
	for query, want := range map[string]string{"red^100 42": "c", "red 42^100": "b", "n:<0^1000 title:42": "c", "n:<0 title:42^1000": "b"} {
		if hits, _, err := x.Search(t.Context(), query, 1); err != nil || hits[0].ID != want {
			t.Error(query, hits, err)
		}
	}
}

func checkSearches(t *testing.T, x *Index) {
	for query, want := range map[string]string{
		"title:熊猫": "a", "猫": "a b", "吃竹子": "a", "猫熊": "", "大熊猫*": "a", "熊猫 小猫": "a b",
		"PANDA": "a c", "red": "c", `"panda cub"`: "a", "+cub -user:bob": "a", "-title:panda": "b", "Pan*": "a c", "pandu~1": "a c", "42": "b", "title:/c.b/": "a b",
		`user:"Mei Li"`: "a", "user:mei": "", "ok:TRUE": "a", "id:b": "b", "c": "c",
		"n:9007199254740993": "a", "n:-5": "c", "n:>0": "a b", "at:2024-01-31": "a", `at:>="2024-02-01"`: "b", `at:<"2000-01-01"`: "c",
	} {
		if got := find(t, x, query); got != want {
			t.Errorf("%s finds %s, want %s", query, got, want)
		}
	}
	for query, want := range map[string]string{
		"titel:x": "did you mean title?", "a AND b": "+term", "title:(a b)": "+term", "n:[1 TO 2]": "ranges", "title:>5": "holds text", "n:many": "holds numbers", `"open`: "quote", "title:/(/": "regexp",
	} {
		if _, _, err := x.Search(t.Context(), query, 10); !fault.IsUsage(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", query, err, want)
		}
	}
}

func TestHitsSayWhereTheyMatched(t *testing.T) {
	hits, _, err := filled(t).Search(t.Context(), "+熊猫 cub", 1)
	if err != nil || len(hits) != 1 {
		t.Fatal(hits, err)
	}
	var matched []string
	for _, value := range hits[0].Values {
		for _, span := range value.Matches {
			matched = append(matched, value.Field+":"+value.Text[span.Start:span.End])
		}
	}
	if !slices.Equal(matched, []string{"title:熊猫", "title:Cub"}) {
		t.Error(matched)
	}
}

func FuzzQuery(f *testing.F) {
	f.Add(`+title:"熊猫" n:>=3^2 -at:2024-01-31 pan*`)
	x := filled(f)
	f.Fuzz(func(t *testing.T, query string) {
		if hits, total, err := x.Search(t.Context(), query, 2); err == nil && len(hits) != int(min(total, 2)) {
			t.Fatalf("%d hits of %d", len(hits), total)
		}
	})
}

func TestSmallDocumentsAfterALargeOneTakeLittleMemory(t *testing.T) {
	// Bleve keeps its guess in a pool, which each processor has its own of, and which a collection empties.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	x, title := filled(t), doc.NewField("title", doc.Text, false, "")
	send := func(documents int, text string) (allocated uint64) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		batch := x.NewBatch()
		for i := range documents {
			if err := batch.Add(&doc.Change{Op: doc.Replace, Key: fmt.Append(nil, i), Values: []doc.Value{{Field: title, Data: []byte(text)}}}); err != nil {
				t.Fatal(err)
			}
		}
		if _, err := batch.Send(t.Context()); err != nil {
			t.Fatal(err)
		}
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	send(1, strings.Repeat("a ", 30_000))
	if allocated := send(1000, "a"); allocated > 100<<20 {
		t.Error(allocated>>20, "MiB")
	}
}
